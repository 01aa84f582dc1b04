"""Models behind one small protocol, and the cache in front of them."""

from counterprompt.models.cache import Cache
from counterprompt.models.cost import Meter
from counterprompt.models.inference import ask, ask_all, ask_one_by_one, forecast, probe
from counterprompt.models.openai.server import without_secrets
from counterprompt.models.protocol import Choice, FreeText, Model, Reply, Request, request_hash
from counterprompt.models.reading import Reading
from counterprompt.models.registry import Access, open_model

__all__ = [
    "Access",
    "Cache",
    "Choice",
    "FreeText",
    "Meter",
    "Model",
    "Reading",
    "Reply",
    "Request",
    "ask",
    "ask_all",
    "ask_one_by_one",
    "forecast",
    "open_model",
    "probe",
    "request_hash",
    "without_secrets",
]
