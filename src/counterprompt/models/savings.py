"""Work that a transformer does by default, and that changes no answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer

SPARE = 512  # places that a cache gains whenever it is full


@contextmanager
def finishing_only(network: Any, wanted: Any, length: int) -> Iterator[None]:
    """The last feed-forward block feeds a token's own logits alone, so other tokens skip it."""
    block = [module for name, module in network.named_modules() if name.endswith(".mlp")][-1]

    def select(_: Any, inputs: tuple[Any, ...]) -> Any:
        return inputs[0][:, wanted]

    def put_back(_: Any, __: Any, output: Any) -> Any:
        return output.new_zeros(1, length, output.shape[-1]).index_copy_(1, wanted, output)

    with block.register_forward_pre_hook(select), block.register_forward_hook(put_back):
        yield


class RoomyLayer(DynamicLayer):  # type: ignore[misc]
    """A cache with places to spare. The usual one copies all that it holds for each token written."""

    _room: Any = None

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        held = self.get_seq_length()
        total = held + keys.shape[-2]
        if self._room is None or total > self._room.shape[-2]:
            room = keys.new_empty(2, *keys.shape[:-2], total + SPARE, keys.shape[-1])
            if held:
                room[..., :held, :] = self._room[..., :held, :]
            self._room = room
        self._room[..., held:total, :] = torch.stack([keys, values])
        self.keys, self.values = self._room[..., :total, :]
        return self.keys, self.values
