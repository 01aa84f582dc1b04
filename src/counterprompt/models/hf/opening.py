"""Open an `hf:` model, here or on a cluster. torch is imported only if the model is to run here."""

from counterprompt.errors import needs
from counterprompt.models.config import ModelConfig
from counterprompt.models.dask import RemoteModel
from counterprompt.models.protocol import Model


def open_model(name: str, config: ModelConfig) -> Model:
    name, _, pinned = name.partition("@")
    revision, precision = pinned or None, config.precision
    if config.scheduler:
        return RemoteModel(name, revision, precision, config.open_cache(), config.scheduler)
    with needs(f"hf:{name}", "local"):
        from counterprompt.models.hf.classifier import Classifier
        from counterprompt.models.hf.hardware import best_device, fastest_precision, hardware
        from counterprompt.models.hf.model import LocalModel
    device = best_device()
    if (classifier := Classifier(name, revision, "float32", device)).is_classifier:
        return classifier
    if precision == "auto":
        precision = config.open_cache().precision_on(hardware(device), fastest_precision(device))
    return LocalModel(name, revision, precision, device)
