"""Models behind one small protocol, and the cache in front of them."""

from counterprompt.models.asking import ask, ask_all, ask_one_by_one, forecast, probe
from counterprompt.models.cache import Cache
from counterprompt.models.opening import Access, open_model
from counterprompt.models.protocol import Choice, FreeText, Model, Reply, Request, request_hash
from counterprompt.models.reading import Reading
from counterprompt.models.server import without_secrets
from counterprompt.models.spending import Meter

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
