"""The back end for OpenAI-compatible servers."""

from counterprompt.models.config import ModelConfig
from counterprompt.models.openai.model import HostedModel
from counterprompt.models.openai.server import Server
from counterprompt.models.protocol import Model


def open_model(name: str, config: ModelConfig) -> Model:
    name, own, address = name.partition("@http")
    server = Server(own[1:] + address, config.base_url, config.timeout)
    cache, thinking = config.open_cache(), bool(config.think)
    return HostedModel(name, server, cache, config.meter, config.concurrency, thinking=thinking)
