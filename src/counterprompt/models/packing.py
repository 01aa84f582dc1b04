"""Read many prompts as one tree of tokens, so that nothing is read twice and nothing is padding.

The tree's nodes are laid out depth first, and a mask lets each attend to its ancestors alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from counterprompt.models.networks import Context, Writer
from counterprompt.models.savings import RoomyLayer, finishing_only
from counterprompt.models.tokens import Tokens, shared_length

# Architectures that take positions and a mask from the caller. A test holds each to its plain self.
PACKABLE = frozenset(
    {"gpt2", "gpt_neox", "granite", "llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3"}
)
# Tokens per pass. More keeps the matrix products busy; fewer wastes less on masked attention.
PASS_TOKENS = {"cpu": 192, "accelerator": 2048}


def can_pack(config: Any) -> bool:
    """A sliding window counts places in the cache, which in a tree are not places in the text."""
    return config.model_type in PACKABLE and all(
        type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers
    )


class Tree:
    """Node i is an ancestor of node j, or j itself, when i <= j < ends[i]."""

    def __init__(self, rows: Sequence[Tokens]) -> None:
        tokens: list[int] = []
        depths: list[int] = []
        ends: dict[int, int] = {}
        path: list[int] = []
        last: dict[Tokens, int] = {}
        previous: Tokens = ()
        for row in [*sorted(set(rows)), ()]:  # the empty row closes the last path
            shared = shared_length(previous, row)
            ends |= dict.fromkeys(path[shared:], len(tokens))
            path[shared:] = range(len(tokens), len(tokens) + len(row) - shared)
            tokens += row[shared:]
            depths += range(shared, len(row))
            last[row], previous = len(tokens) - 1, row
        self.tokens, self.depths = torch.tensor(tokens), torch.tensor(depths)
        self.ends = torch.tensor([ends[node] for node in range(len(tokens))])
        self.last = torch.tensor([last[row] for row in rows])

    def sees(self, nodes: Any, others: Any) -> Any:
        return (others <= nodes[:, None]) & (nodes[:, None] < self.ends[others])


class Packed:
    def __init__(self, network: Any, device: str) -> None:
        self.network, self.device = network, device

    def next_token(self, contexts: Sequence[Context]) -> Any:
        """One row of log-probabilities per context."""
        tree = Tree([prompt + reply for prompt, reply in contexts])
        return _in_row_order(tree, [logits for logits, _ in self._read(tree)]).log_softmax(-1)

    def writer(self, prompts: Sequence[Tokens]) -> Writer:
        """All replies advance in one pass, since a pass over one token costs almost as much."""
        tree, cache, opening = Tree(prompts), DynamicCache(config=self.network.config), []
        cache.layers = [RoomyLayer() for _ in cache.layers]
        for logits, states in self._read(tree):
            opening.append(logits)
            for layer, (keys, values) in enumerate(states):
                cache.update(keys, values, layer)
        visible, depths = tree.sees(tree.last, torch.arange(len(tree.tokens))), tree.depths[tree.last]

        def step(written: Mapping[int, int]) -> Any:
            nonlocal visible
            if not written:
                return _in_row_order(tree, opening)
            rows = torch.tensor(list(written))
            visible = torch.cat([visible, torch.arange(len(prompts))[:, None] == rows], dim=1)
            depths[rows] += 1
            tokens = torch.tensor(list(written.values()))
            return self._run(tokens, depths[rows], visible[rows], cache, torch.arange(len(rows)))

        return step

    def _read(self, tree: Tree) -> Iterator[tuple[Any, list[tuple[Any, Any]]]]:
        """For each pass: the logits of the rows that end in it, and each layer's new keys and values."""
        limit = PASS_TOKENS["cpu" if self.device == "cpu" else "accelerator"]
        cache, held = DynamicCache(config=self.network.config), torch.arange(0)
        for nodes in torch.arange(len(tree.tokens)).tensor_split(-(-len(tree.tokens) // limit)):
            held = torch.cat([held, nodes])
            wanted = torch.isin(nodes, tree.last).nonzero()[:, 0]
            logits = self._run(tree.tokens[nodes], tree.depths[nodes], tree.sees(nodes, held), cache, wanted)
            new = slice(-len(nodes), None)
            yield logits, [(layer.keys[:, :, new], layer.values[:, :, new]) for layer in cache.layers]
            needed = tree.ends[held] > nodes[-1] + 1  # the ancestors of what is still to come
            held, places = held[needed], needed.nonzero()[:, 0].to(self.device)
            for layer in cache.layers:
                layer.keys, layer.values = layer.keys[:, :, places], layer.values[:, :, places]

    def _run(self, tokens: Any, depths: Any, visible: Any, cache: Any, wanted: Any) -> Any:
        mask = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
        wanted = wanted.to(self.device)
        with finishing_only(self.network, wanted, len(tokens)):
            output = self.network(
                tokens[None].to(self.device),
                position_ids=depths[None].to(self.device),
                attention_mask=mask[None, None].to(self.device),
                cache=cache,
                use_cache=True,
                logits_to_keep=wanted,
            )
        return output.logits[0].float().cpu()


def _in_row_order(tree: Tree, passes: list[Any]) -> Any:
    return torch.cat(passes)[tree.last.unique(return_inverse=True)[1]]
