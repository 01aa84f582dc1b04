"""How fast is local scoring? Run it on an otherwise idle machine.

Against lm-evaluation-harness, both sides get the same distinct prompts, weights, precision and threads, and
neither is timed while it loads. `AGAINST=llama.cpp` measures our time to load and our peak memory, and then
races the reading of prompts that share nothing: we in `PRECISION`, and llama.cpp in Q8_0.
"""

import math
import resource
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from gguf_file import write_gguf

from counterprompt.cli.ending import command
from counterprompt.cli.settings import read_settings
from counterprompt.errors import require_choice
from counterprompt.models import Choice
from counterprompt.models.hf.hardware import fastest_precision, hardware
from counterprompt.models.hf.jobs import Job, Steps, Tokens
from counterprompt.models.hf.model import LocalModel
from counterprompt.models.hf.precision import Linear
from counterprompt.models.hf.tokens import encode_prompt, spell_options
from counterprompt.pipeline.design import Design, request_groups
from counterprompt.studies import medperturb, medqa
from counterprompt.studies.study import Sample

BATCH_SIZES = (1, 4, 16)
PROMPT_TOKENS = 512  # as in llama-bench
TOLERANCE = 1e-4  # in probability
Groups = list[list[Choice]]
Chances = dict[Choice, dict[str, float]]


def timed(work: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def prompts(design: Design) -> Groups:
    """The three arms of the published studies, grouped as a recording groups them."""
    return request_groups(r for r in design.rows if r.labels["arm"] in {"original", "target", "baseline"})


def score_ours(model: LocalModel, groups: Groups) -> Chances:
    return {request: reply.probabilities for some in model.stream(groups) for request, reply in some.items()}


def score_theirs(harness: Any, tokenizer: Any, groups: Groups) -> Chances:
    """Every spelling of an option is a request. The harness reads a prompt once for all of them."""
    from lm_eval.api.instance import Instance

    asked = [
        (request, option, (context, tokenizer.decode(tokens)))
        for group in groups
        for request in group
        for context in [tokenizer.decode(encode_prompt(tokenizer, request))]
        for option, spellings in spell_options(tokenizer, request).items()
        for tokens in spellings
    ]
    instances = [Instance("loglikelihood", {}, pair, n) for n, (_, _, pair) in enumerate(asked)]
    raw: Chances = defaultdict(lambda: defaultdict(float))
    for (request, option, _), (value, _) in zip(asked, harness.loglikelihood(instances, True), strict=True):
        raw[request][option] += math.exp(value)
    return {request: {o: p / sum(own.values()) for o, p in own.items()} for request, own in raw.items()}


def peak_operations() -> float:
    """Per second, in the fastest of some large float32 products."""
    size = 2048
    square, packed = torch.rand(size, size), Linear(torch.rand(size, size), None, torch.float32)
    return 2 * size**3 / min(timed(work, square)[0] for work in (packed, square.mm) for _ in range(8))


def race(name: str, groups: Groups, model: LocalModel, harness: Any, peak: float) -> float:
    operations = 0

    def count(layer: Any, inputs: Any, outputs: Any) -> None:
        nonlocal operations
        operations += 2 * inputs[0].shape[-1] * outputs.numel()

    layers = [layer for layer in model._engine.network.modules() if isinstance(layer, Linear)]
    hooks = [layer.register_forward_hook(count) for layer in layers]
    seconds, ours = timed(score_ours, model, groups)
    for hook in hooks:
        hook.remove()
    times = {}
    for size in BATCH_SIZES:
        harness.batch_size_per_gpu = size
        times[size], theirs = timed(score_theirs, harness, model.tokenizer, groups)
    gap = max(abs(p - theirs[request][option]) for request in ours for option, p in ours[request].items())
    tokens = sum(len(encode_prompt(model.tokenizer, request)) for request in ours)
    ratio = min(times.values()) / seconds
    print(f"{name}: {len(ours)} prompts, {tokens:,} tokens")
    print(f"  ours     {seconds:.1f} s, at {operations / seconds / peak:.0%} of the matrix-multiply peak")
    print(f"  harness  {', '.join(f'{s:.1f} s at batch size {size}' for size, s in times.items())}")
    print(f"  {ratio:.2f} times as fast as its best; probabilities differ by {gap:.1e} at most", flush=True)
    if not gap <= TOLERANCE:
        sys.exit(f"The probabilities differ by more than {TOLERANCE}.")
    return ratio


def against_harness(name: str, limit: int) -> None:
    """`limit` counts MedPerturb items, and MedQA gets thrice as many."""
    from lm_eval.models.huggingface import HFLM

    model, harness = LocalModel(name, None, "float32", "cpu"), HFLM(name, dtype="float32", device="cpu")
    warm_up = [[Choice("Ready? " * 100, ("Yes", "No"))]]
    score_ours(model, warm_up)
    score_theirs(harness, model.tokenizer, warm_up)
    peak = peak_operations()
    print(f"{name}, float32, on {hardware('cpu')}; matrix-multiply peak {peak / 1e9:.0f} GFLOPS")
    little_shared = race("MedQA", prompts(medqa.design(Sample(3 * limit))), model, harness, peak)
    ratio = race("MedPerturb", prompts(medperturb.design(Sample(limit))), model, harness, peak)
    print(f"ratio {ratio:.2f}")
    sys.exit(0 if ratio >= 2 and little_shared >= 1 else "We must be twice as fast, and on MedQA no slower.")


def next_token(model: LocalModel, prompt: Tokens) -> int:
    """In a run of its own, so that nothing of an earlier prompt is reused."""

    def steps() -> Steps:
        (logits,) = yield [(prompt, ())]
        return {"token": int(logits.argmax())}

    (ended,) = model._engine.run([Job(steps())])
    return ended["token"]


def against_llama(name: str, limit: int, precision: str) -> None:
    from generation import write_theirs

    model = LocalModel(name, None, precision, "cpu")
    questions = [row["question"] for row in medqa.load_questions().values()][: 20 * limit]
    tokens = tuple(model.tokenizer.encode("\n\n".join(questions), verbose=False))[: limit * PROMPT_TOKENS]
    texts = [tokens[start : start + PROMPT_TOKENS] for start in range(0, len(tokens), PROMPT_TOKENS)]
    print(f"{name}, {precision}, on {hardware('cpu')}: {limit} prompts of {PROMPT_TOKENS} tokens")
    print(f"  loaded in {timed(lambda: model._engine)[0]:.1f} s", flush=True)
    seconds, ours = timed(lambda: [next_token(model, prompt) for prompt in texts])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"  we read {len(tokens) / seconds:.1f} tokens a second, and peak at {peak / 1e9:.1f} GB")
    model.release()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.gguf"
        write_gguf(name, path, eight_bits=True)
        theirs, their_seconds = write_theirs(path, texts[::-1], 1, 1)  # it takes the last prompt first
    print(f"  llama.cpp reads {len(tokens) / their_seconds:.1f} tokens a second in Q8_0")
    print(f"  the likeliest next token is the same after {sum(map(int.__eq__, ours, theirs))} of the prompts")
    print(f"reading ratio {their_seconds / seconds:.2f}")
    sys.exit(0 if seconds <= their_seconds else "We must read at least as fast as llama.cpp.")


if __name__ == "__main__":
    defaults = {"MODEL": "hf:HuggingFaceTB/SmolLM2-135M-Instruct", "LIMIT": 4}
    defaults |= {"AGAINST": "harness", "PRECISION": fastest_precision("cpu")}
    with command():
        settings = defaults | read_settings(sys.argv[1:], defaults, "`make bench-scoring` has no setting {}.")
        require_choice("rival", settings["AGAINST"], ("harness", "llama.cpp"))
    name, limit = settings["MODEL"].removeprefix("hf:"), settings["LIMIT"]
    if settings["AGAINST"] == "harness":
        against_harness(name, limit)
    else:
        against_llama(name, limit, settings["PRECISION"])
