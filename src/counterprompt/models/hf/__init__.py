"""The transformers back end. Its modules need torch."""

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
        from counterprompt.models.hf.model import LocalModel
        from counterprompt.models.hf.precision import best_device, fastest_precision, hardware
    device = best_device()
    if (classifier := Classifier(name, revision, "float32", device)).is_classifier:
        return classifier
    if precision == "auto":
        # Kept in the cache, whose replies are stored under the precision that was chosen first.
        note = f"precision on {hardware(device)}"
        precision = config.open_cache().remember(note, lambda: fastest_precision(device))
        model = LocalModel(name, revision, precision, device)
        if precision == "bfloat16" or model.fits_float32():
            return model
        precision = "bfloat16"
    return LocalModel(name, revision, precision, device)
