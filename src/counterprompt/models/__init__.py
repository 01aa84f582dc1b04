"""Models behind one small protocol, and the cache in front of them."""

from counterprompt.errors import InputError
from counterprompt.models.asking import ask
from counterprompt.models.cache import Cache
from counterprompt.models.protocol import Choice, FreeText, Model, Reply, Request, request_hash

__all__ = ["Cache", "Choice", "FreeText", "Model", "Reply", "Request", "ask", "open_model", "request_hash"]


def open_model(spec: str, cache: Cache, *, precision: str = "auto", device: str | None = None) -> Model:
    """Open `hf:NAME`, `hf:NAME@REVISION` or `hf:FOLDER`."""
    backend, _, name = spec.partition(":")
    if backend != "hf" or not name:
        raise InputError(f'Cannot read the model "{spec}". Write hf:NAME, hf:NAME@REVISION or hf:FOLDER.')
    try:
        from counterprompt.models.local import LocalModel
        from counterprompt.models.precision import best_device, fastest_precision, hardware
    except ModuleNotFoundError as error:
        raise InputError(
            f'{spec} needs {error.name}, which is not installed. In the checkout, run: pip install ".[local]"'
        ) from error
    device = device or best_device()
    if precision == "auto":
        # Timings vary, and a resumed run must not change its precision.
        precision = cache.remember(f"precision on {hardware(device)}", lambda: fastest_precision(device))
    name, _, revision = name.partition("@")
    return LocalModel(name, revision or None, precision, device)
