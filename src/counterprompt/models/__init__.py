"""Models behind one small base class, and the cache in front of them."""

from counterprompt.models.backends import open_model
from counterprompt.models.cache import Cache
from counterprompt.models.config import ModelConfig
from counterprompt.models.cost import Meter
from counterprompt.models.inference import ask, ask_all, estimate_cost
from counterprompt.models.protocol import Choice, FreeText, Model, Reply, Request, request_hash
from counterprompt.models.reading import Reading

__all__ = [
    "Cache",
    "Choice",
    "FreeText",
    "Meter",
    "Model",
    "ModelConfig",
    "Reading",
    "Reply",
    "Request",
    "ask",
    "ask_all",
    "estimate_cost",
    "open_model",
    "request_hash",
]
