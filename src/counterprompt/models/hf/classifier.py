"""A transformers classifier, scored by its head."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
import transformers

from counterprompt.errors import InputError, argument
from counterprompt.models.hf.model import Checkpoint
from counterprompt.models.protocol import Choice, Number, Replies, Reply, Request, Usage, bare_text, scored


class Classifier(Checkpoint):
    """Always in float32, and one text at a time, so that no padding can move a probability."""

    language_model = False

    def estimate(self, requests: Sequence[Request]) -> list[Usage]:
        return [Usage(1, self._encode(request)["input_ids"].shape[1]) for request in requests]

    def stream(self, groups: Sequence[Sequence[Request]]) -> Iterator[Replies]:
        for group in groups:
            yield {request: self._reply(request) for request in group}

    def _encode(self, request: Request) -> Any:
        return self.tokenizer(bare_text(request), return_tensors="pt", verbose=False).to(self._device)

    def _reply(self, request: Request) -> Reply:
        name, labels = self.identity["name"], [label for _, label in sorted(self._config.id2label.items())]
        if not isinstance(request, Number if len(labels) == 1 else Choice):
            gives = (
                f"one of {', '.join(labels)}"
                if labels[1:]
                else f"a number. Pass {argument('outcome', 'number')}"
            )
            raise InputError(f"{name} is a classifier, whose answer is {gives}.")
        if len(labels) > 1 and self._config.problem_type in {"multi_label_classification", "regression"}:
            raise InputError(
                f"{name} scores its labels apart. Give a function that returns the one you want."
            )
        tokens = self._encode(request)
        room = min(self.tokenizer.model_max_length, getattr(self._config, "max_position_embeddings", 2**31))
        if tokens["input_ids"].shape[1] > room:
            return Reply("too_long")
        with torch.inference_mode():
            logits = self._engine(**tokens).logits[0].double()
        if not isinstance(request, Choice):
            return Reply(text=repr(float(logits)))
        return scored(
            request.options or labels, dict(zip(labels, logits.softmax(0).tolist(), strict=True)), name
        )

    @cached_property
    def _engine(self) -> Any:
        transformers.logging.disable_progress_bar()
        network = self._network(transformers.AutoModelForSequenceClassification, dtype=torch.float32)
        return network.to(self._device).eval()
