"""How fast does a local model write, beside llama.cpp? Run it on an otherwise idle machine.

Both sides reason greedily about the same MedQA questions, on the same threads, in the number format that
their users would get: ours by default, and Q8_0. Reading the prompts is timed, and loading is not.
"""

import logging
import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import llama_cpp as llama
import numpy as np
import torch
from gguf_file import write_gguf

from counterprompt.cli.settings import read_settings
from counterprompt.models import FreeText
from counterprompt.models.hf.hardware import fastest_precision, hardware
from counterprompt.models.hf.jobs import Tokens
from counterprompt.models.hf.model import LocalModel
from counterprompt.models.hf.tokens import encode_prompt
from counterprompt.pipeline.design import shuffled
from counterprompt.studies import medqa

TOKENS = 160  # about what SmolLM3 writes on a question
WIDTHS = (16, 64)  # llama.cpp's sequences at once
BATCH = 2048


def requests(count: int) -> list[FreeText]:
    questions = medqa.load_questions()
    drawn = [questions[item] for item in shuffled(questions, 0)[-count:]]
    prompts = [medqa.reasoning_prompt(question["options"], 0, question["question"]) for question in drawn]
    return [FreeText(prompt.user, TOKENS, prompt.system) for prompt in prompts]


def write_ours(model: LocalModel, asked: Sequence[FreeText]) -> tuple[list[int], float]:
    model.reply([FreeText("Ready?", 2)])
    start = time.perf_counter()
    replies = model.reply(asked)
    return [token for reply in replies for token in reply.raw["tokens"]], time.perf_counter() - start


def write_theirs(
    path: Path, prompts: Sequence[Tokens], width: int, most: int = TOKENS
) -> tuple[list[int], float]:
    """Continuous batching, as llama-server does it: a new prompt takes each slot that falls free."""
    model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_ctx, settings.n_seq_max = width * (max(map(len, prompts)) + most), width
    settings.n_batch, settings.n_threads, settings.n_threads_batch = BATCH, *[torch.get_num_threads()] * 2
    context, batch = llama.llama_init_from_model(model, settings), llama.llama_batch_init(BATCH, 0, 1)
    vocabulary = llama.llama_model_get_vocab(model)
    waiting, texts, limits, written = list(prompts), {}, {}, []
    start = time.perf_counter()
    while waiting or texts:
        new = {slot: (len(text) - 1, text[-1:]) for slot, text in texts.items()}
        for slot in sorted(set(range(width)) - set(texts)):
            if waiting and sum(len(tokens) for _, tokens in new.values()) + len(waiting[-1]) <= BATCH:
                llama.llama_memory_seq_rm(llama.llama_get_memory(context), slot, -1, -1)
                texts[slot] = waiting.pop()
                new[slot], limits[slot] = (0, texts[slot]), len(texts[slot]) + most
        batch.n_tokens, ends = 0, {}
        for slot, (first, tokens) in sorted(new.items()):
            for step, token in enumerate(tokens):
                at = ends[slot] = batch.n_tokens
                batch.token[at], batch.pos[at], batch.n_seq_id[at] = token, first + step, 1
                batch.seq_id[at][0], batch.logits[at] = slot, step == len(tokens) - 1
                batch.n_tokens += 1
        if failure := llama.llama_decode(context, batch):
            sys.exit(f"llama.cpp failed with status {failure}.")
        for slot, at in ends.items():
            logits = llama.llama_get_logits_ith(context, at)
            token = int(np.ctypeslib.as_array(logits, (llama.llama_vocab_n_tokens(vocabulary),)).argmax())
            stopped = llama.llama_vocab_is_eog(vocabulary, token)
            texts[slot], written = (*texts[slot], token), written + [token] * (not stopped)
            if stopped or len(texts[slot]) == limits[slot]:
                del texts[slot]
    seconds = time.perf_counter() - start
    llama.llama_free(context)
    llama.llama_model_free(model)
    return written, seconds


def report(name: str, tokens: list[int], seconds: float) -> float:
    written = len(tokens)
    print(f"  {name}: {written:,} tokens in {seconds:.1f} s, or {written / seconds:.1f} a second", flush=True)
    return written / seconds


if __name__ == "__main__":
    defaults = {"MODEL": "hf:HuggingFaceTB/SmolLM2-360M-Instruct", "LIMIT": 4}
    settings = defaults | read_settings(sys.argv[1:], defaults, "`make bench-scoring` has no setting {}.")
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    name, precision = settings["MODEL"].removeprefix("hf:"), fastest_precision("cpu")
    asked = requests(8 * settings["LIMIT"])
    model = LocalModel(name, None, precision, "cpu")
    prompts = [encode_prompt(model.tokenizer, request) for request in asked]
    print(f"{name} on {hardware('cpu')}: {len(asked)} prompts, {sum(map(len, prompts)):,} tokens")
    ours = report(f"ours, {precision}", *write_ours(model, asked))
    print(f"  our peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB")
    model.release()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.gguf"
        write_gguf(name, path, eight_bits=True)
        widths = sorted({min(width, len(asked)) for width in WIDTHS})
        theirs = [report(f"llama.cpp, {n} at once", *write_theirs(path, prompts, n)) for n in widths]
    print(f"generation ratio {ours / max(theirs):.2f}")
    sys.exit(0 if ours >= max(theirs) else "We must write at least as fast as llama.cpp.")
