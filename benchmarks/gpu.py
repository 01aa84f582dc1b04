"""Is the batched path right on a GPU, and how fast is it beside transformers' own sorted, padded batches?

The network has the shape and the tokenizer of MODEL, and random weights, so none are downloaded. Both sides
get the same prompts and attention kernels, and both are timed while they tokenize.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers
from scoring import TOLERANCE, Chances, Groups, prompts, score_ours, timed
from torch.nn.attention import sdpa_kernel

from counterprompt.cli.ending import command
from counterprompt.cli.settings import read_settings
from counterprompt.models import FreeText, Request
from counterprompt.models.hf.batching import Batched
from counterprompt.models.hf.hardware import ATTENTION, best_device
from counterprompt.models.hf.model import LocalModel
from counterprompt.models.hf.plain import Plain
from counterprompt.models.hf.precision import set_plain_precision
from counterprompt.models.hf.tokens import encode_prompt, spell_options
from counterprompt.studies import medperturb, medqa
from counterprompt.studies.study import Sample

DEVICE = best_device()
BATCH_SIZES = (16, 128)
TOKENS = 64  # written per prompt


def use(model: LocalModel, network: Any, engine: type[Batched | Plain] = Batched) -> None:
    vars(model)["_engine"] = engine(network, DEVICE)


def batches(model: LocalModel, requests: list[Request], size: int) -> Iterator[tuple[list[Request], Any]]:
    ids = {request: list(encode_prompt(model.tokenizer, request)) for request in requests}
    order = sorted(ids, key=lambda request: -len(ids[request]))
    for first in range(0, len(order), size):
        some = order[first : first + size]
        rows = {"input_ids": [ids[request] for request in some]}
        yield some, model.tokenizer.pad(rows, padding_side="left", return_tensors="pt").to(DEVICE)


@torch.inference_mode()
@sdpa_kernel(ATTENTION)
def score_theirs(model: LocalModel, groups: Groups, size: int) -> Chances:
    """Only spellings of one token count, which is all that one pass can score."""
    chances = {}
    for some, inputs in batches(model, [request for group in groups for request in group], size):
        places = (inputs.attention_mask.cumsum(1) - 1).clamp(min=0)
        output = model._engine.network(**inputs, position_ids=places, use_cache=False, logits_to_keep=1)
        for request, row in zip(some, output.logits[:, -1].softmax(-1).cpu(), strict=True):
            spellings = spell_options(model.tokenizer, request).items()
            raw = {option: sum(float(row[t[0]]) for t in forms if len(t) == 1) for option, forms in spellings}
            chances[request] = {option: chance / sum(raw.values()) for option, chance in raw.items()}
    return chances


def write_ours(model: LocalModel, requests: list[Request]) -> dict[Request, list[int]]:
    groups = [[request] for request in requests]
    return {request: reply.raw["tokens"] for some in model.stream(groups) for request, reply in some.items()}


@sdpa_kernel(ATTENTION)
def write_theirs(model: LocalModel, requests: list[Request], size: int) -> dict[Request, list[int]]:
    written = {}
    for some, inputs in batches(model, requests, size):
        tokens = model._engine.network.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)
        written |= zip(some, tokens[:, inputs.input_ids.shape[1] :].tolist(), strict=True)
    return written


def race(model: LocalModel, ours: Callable[..., Any], theirs: Callable[..., Any], work: list[Any]) -> None:
    ours(model, work[:1])
    print(f"  ours: {timed(ours, model, work)[0]:.1f} s")
    for size in BATCH_SIZES:
        theirs(model, work[:1], size)
        print(f"  transformers, {size} at once: {timed(theirs, model, work, size)[0]:.1f} s", flush=True)


def random_network(model: LocalModel) -> Any:
    """Its logits spread as a trained network's do. At their usual start, every option would be as likely."""
    torch.manual_seed(0)
    model._config.tie_word_embeddings = False
    with torch.device(DEVICE), torch.no_grad():
        network = transformers.AutoModelForCausalLM.from_config(model._config, dtype=torch.bfloat16)
        network.get_output_embeddings().weight *= 2 / network(torch.arange(100)[None]).logits.std()
    return set_plain_precision(network, DEVICE)


def check(model: LocalModel, groups: Groups, requests: list[Request]) -> None:
    """Against one prompt at a time in float32."""
    network, found = model._engine.network, {"bfloat16": score_ours(model, groups)}
    use(model, network.float(), Plain)
    exact = score_ours(model, groups)
    use(model, network)
    found["float32"] = score_ours(model, groups)
    for precision, chances in found.items():
        gap = max(abs(p - chances[asked][option]) for asked in exact for option, p in exact[asked].items())
        print(f"In {precision}, the probabilities of {len(exact)} prompts are off by {gap:.1e} at most")
        if precision == "float32" and not gap <= TOLERANCE:
            sys.exit(f"That is more than {TOLERANCE}.")
    if write_ours(model, requests) != write_theirs(model, requests, 1):
        sys.exit("In float32, we write other tokens than `generate` does.")
    print(f"In float32, {len(requests)} replies are those of `generate`, token for token")


if __name__ == "__main__":
    defaults = {"MODEL": "hf:ibm-granite/granite-3.3-8b-instruct", "LIMIT": 16}
    with command():
        settings = defaults | read_settings(sys.argv[1:], defaults, "This benchmark has no setting {}.")
    name, limit = settings["MODEL"].removeprefix("hf:"), settings["LIMIT"]
    model = LocalModel(name, None, "bfloat16", DEVICE)
    use(model, random_network(model))
    print(f"{model.identity['name']} with random weights, in bfloat16: {model.environment()}")
    designs = {"MedPerturb": medperturb.design(Sample(limit)), "MedQA": medqa.design(Sample(8 * limit))}
    scored = {study: prompts(design) for study, design in designs.items()}
    for study, groups in scored.items():
        print(f"Scoring {sum(map(len, groups))} prompts of {study}")
        race(model, score_ours, score_theirs, groups)
    asked = [FreeText(group[0].user, TOKENS, group[0].system) for group in scored["MedQA"]]
    print(f"Writing {TOKENS} tokens on each of {len(asked)} questions")
    race(model, write_ours, write_theirs, asked)
    check(model, scored["MedPerturb"][:2] + scored["MedQA"][:8], asked[:4])
