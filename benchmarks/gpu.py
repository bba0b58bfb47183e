"""The playground against generate() on a CUDA card, with a random 1.2B-parameter Llama. Needs no network or Gradio.

python -m benchmarks.gpu [--device cpu --layers 1]    (the options try the script without a card)
"""

import argparse
import random
import tempfile

import torch
import transformers

import playground
from benchmarks.common import header, race, row
from tests.support.large import save_large_llama

WORKLOADS = [(8, 1, 64), (256, 1, 64), (256, 4, 64), (256, 16, 64), (900, 8, 64), (4, 99, 25)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        print("Skipped: no CUDA device.")
        return
    with tempfile.TemporaryDirectory() as folder:
        save_large_llama(folder, options.layers)
        base = {"model": folder, "device": options.device}
        dtype = playground.run(base | {"prompt": "w5"}).environment.dtype
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(options.device)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        header("prompt, beams, new tokens", f"ours, {dtype}", "`generate()`")
        for tokens, beams, new in WORKLOADS:
            search = {"num_beams": beams, "max_new_tokens": new, "min_new_tokens": new}

            def theirs(prompt: str, search: dict[str, int] = search) -> list[list[int]]:
                return model.generate(**tokenizer(prompt, return_tensors="pt").to(options.device), **search).tolist()

            def prompt(tokens: int = tokens) -> str:
                return " ".join(f"w{random.randrange(5, 30_000)}" for _ in range(tokens))

            sides = {"ours": lambda text, search=search: playground.run(base | {"prompt": text, "search": search})}
            seconds, _ = race(sides | {"generate": theirs}, prompt, options.rounds)
            row(
                f"{tokens}, {beams}, {new}", f"{seconds['ours']:.2f} s", f"{seconds['generate'] / seconds['ours']:.1f}×"
            )


if __name__ == "__main__":
    main()
