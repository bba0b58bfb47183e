"""Learn one decoder start vector per language for t5-small, and report chrF on held-out sentences.

t5-small picks its language from a task prefix in the source. Here the source says only
"translate English to: ", and each vector is distilled from the prefixed model so that the start
token makes the choice. The weights stay frozen. The English sentences are sampled from SmolLM2.

    pip install -e ".[train]" && python assets/start-tokens/train.py
"""

import json
import random
import re
from pathlib import Path
from typing import Any

import torch
from sacrebleu.metrics import CHRF
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

LANGUAGES = {"de": "German", "fr": "French", "ro": "Romanian"}
NEUTRAL_PREFIX = "translate English to: "
TRAINING, HELD_OUT, STEPS, BATCH = 600, 200, 300, 16
TAUGHT_TOKENS = 8  # later tokens follow the language of the earlier ones
FIRST_TOKEN_WEIGHT = 4.0  # the start vector sits where the first word is chosen, and harms it most
OPENERS = """I We You He She They It The The The A An My Our Your His Her This That These There Yesterday
Today Tomorrow When If After Before In On At Please Do Can Where What How Why Who Many Some Every Most
No One Two Children People Water Dogs Music Thank Good Let Never But"""

tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
model = AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small", dtype=torch.float32).requires_grad_(False)


def sample_sentences(count: int) -> list[str]:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    writer = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    words = AutoTokenizer.from_pretrained(name, padding_side="left")
    found: dict[str, None] = {}
    while len(found) < count:
        openers = [f"One sentence:\n{word}" for word in OPENERS.split()]
        batch = words(openers, return_tensors="pt", padding=True)
        for text in words.batch_decode(writer.generate(**batch, do_sample=True, max_new_tokens=20)):
            if sentence := re.match(r"[A-Za-z0-9 ,'-]{12,}[.?!]", text.split("\n")[1]):
                found[sentence.group()] = None
    return random.sample(list(found), count)


def encode(prefix: str, sentences: list[str]) -> dict[str, Any]:
    batch = tokenizer([prefix + sentence for sentence in sentences], return_tensors="pt", padding=True)
    return {"encoder_outputs": model.encoder(**batch), "attention_mask": batch.attention_mask}


def decoder_inputs(start: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    return torch.cat([start.expand(len(ids), 1, -1), model.shared(ids)], dim=1)


@torch.no_grad()
def translate(prefix: str, start: torch.Tensor, sentences: list[str], length: int = 40) -> torch.Tensor:
    """Greedy output, padded with zeros, with `start` in place of the usual start token's embedding."""
    swap = model.decoder.embed_tokens.register_forward_hook(
        lambda _module, args, embedded: torch.where(args[0][..., None] == 0, start, embedded)
    )
    batches = [sentences[at : at + 100] for at in range(0, len(sentences), 100)]
    outputs = [model.generate(**encode(prefix, batch), max_new_tokens=length)[:, 1:] for batch in batches]
    swap.remove()
    return torch.nn.utils.rnn.pad_sequence([ids for output in outputs for ids in output], batch_first=True)


def distil(prefix: str, sentences: list[str]) -> torch.Tensor:
    usual_start = model.shared.weight[0]
    targets = translate(prefix, usual_start, sentences, TAUGHT_TOKENS)
    taught = model(**encode(prefix, sentences), decoder_inputs_embeds=decoder_inputs(usual_start, targets[:, :-1]))
    teacher = taught.logits.softmax(-1).topk(64)
    neutral = encode(NEUTRAL_PREFIX, sentences)
    vector = usual_start.clone().requires_grad_()
    optimizer = torch.optim.Adam([vector], lr=3.0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        picked = random.sample(range(len(sentences)), BATCH)
        mask = neutral["attention_mask"][picked]
        longest = int(mask.sum(1).max())
        weights = (targets[picked] != 0).float()
        weights[:, 0] = FIRST_TOKEN_WEIGHT
        student = model(
            encoder_outputs=(neutral["encoder_outputs"].last_hidden_state[picked, :longest],),
            attention_mask=mask[:, :longest],
            decoder_inputs_embeds=decoder_inputs(vector, targets[picked, :-1]),
        )
        losses = -(teacher.values[picked] * student.logits.log_softmax(-1).gather(2, teacher.indices[picked])).sum(-1)
        optimizer.zero_grad()
        ((losses * weights).sum() / weights.sum()).backward()
        torch.nn.utils.clip_grad_norm_([vector], 0.01)
        optimizer.step()
        schedule.step()
    return vector.detach()


def evaluate(prefix: str, vector: torch.Tensor, sentences: list[str]) -> dict[str, float]:
    def texts(source_prefix: str, start: torch.Tensor) -> list[str]:
        return tokenizer.batch_decode(translate(source_prefix, start, sentences), skip_special_tokens=True)

    wanted = texts(prefix, model.shared.weight[0])
    learned, untrained = texts(NEUTRAL_PREFIX, vector), texts(NEUTRAL_PREFIX, model.shared.weight[0])
    same_start = sum(ours.split()[:1] == theirs.split()[:1] for ours, theirs in zip(learned, wanted, strict=True))
    return {
        "chrf": round(CHRF().corpus_score(learned, [wanted]).score, 1),
        "chrf_with_usual_start_token": round(CHRF().corpus_score(untrained, [wanted]).score, 1),
        "same_first_word": round(same_start / len(sentences), 3),
    }


def main() -> None:
    torch.set_flush_denormal(True)  # the gradients of a peaked softmax are full of them, and they are slow
    random.seed(0)
    torch.manual_seed(0)
    sentences = sample_sentences(TRAINING + HELD_OUT)
    vectors = {}
    for code, name in LANGUAGES.items():
        prefix = f"translate English to {name}: "
        vectors[code] = distil(prefix, sentences[:TRAINING])
        print(code, json.dumps(evaluate(prefix, vectors[code], sentences[TRAINING:])), flush=True)
    save_file(vectors, Path(__file__).with_name("t5-small.safetensors"))


if __name__ == "__main__":
    main()
