"""What the benchmarks share: prose to draw prompts from, and interleaved timing."""

import random
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pydoc_data.topics import topics
from typing import Any

GPT2 = "distilbert/distilgpt2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
T5 = "google-t5/t5-small"
WHISPER = "openai/whisper-tiny"

# The paragraphs of Python's own language reference: real prose that every installation has.
_PARAGRAPHS = (
    " ".join(text.split()) for topic in topics.values() for text in topic.split("\n\n") if text[:1].isalpha()
)
PROSE = " ".join(dict.fromkeys(text for text in _PARAGRAPHS if len(text) > 150 and text.isascii()))
_SENTENCE_STARTS = [found.end() for found in re.finditer(r"\. (?=[A-Z])", PROSE[:-10_000])]
random.Random().shuffle(_SENTENCE_STARTS)


def fresh_prompt(tokenizer: Any, tokens: int) -> str:
    """Another one on every call and in every process, so that nothing is reused or tuned to."""
    text = PROSE[_SENTENCE_STARTS.pop() :][: tokens * 10]
    return str(tokenizer.decode(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"][:tokens]))


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def race(
    sides: Mapping[str, Callable[[Any], Any]], make_input: Callable[[], Any], rounds: int
) -> tuple[dict[str, float], list[dict[str, Any]]]:
    """Each round gives all sides one new input, in a new order. Returns median seconds, and each round's outputs."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    outputs = []
    for _ in range(rounds):
        given = make_input()
        outputs.append({})
        for name in random.sample(list(sides), len(sides)):
            time.sleep(0.05)  # the last side's threads spin for a while
            taken, outputs[-1][name] = timed(lambda: sides[name](given))
            seconds[name].append(taken)
    return {name: statistics.median(taken) for name, taken in seconds.items()}, outputs


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))
