"""Which models are on disk. Those are read from there, so that nothing waits on a network."""

import json
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from playground.presets import START_TOKEN_BASE, START_TOKEN_MODEL

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_TOKENIZERS = ("tokenizer.json", "tokenizer_config.json", "vocab.json")


def repository_of(name: str) -> str:
    return START_TOKEN_BASE if name == START_TOKEN_MODEL else name


def downloaded(name: str, revision: str | None = None) -> Path | None:
    """The hub cache's folder for a model, if its config, its tokenizer and all its weights are there."""
    try:
        config = try_to_load_from_cache(repository_of(name), "config.json", revision=revision)
    except HFValidationError:
        return None
    if not isinstance(config, str) or Path(name).is_dir():
        return None
    folder = Path(config).parent
    has_tokenizer = any((folder / file).is_file() for file in _TOKENIZERS)
    return folder if has_tokenizer and any(_has_weights(folder, file) for file in _WEIGHTS) else None


def _has_weights(folder: Path, file: str) -> bool:
    index = folder / f"{file}.index.json"
    shards = set(json.loads(index.read_bytes())["weight_map"].values()) if index.is_file() else {file}
    return all((folder / shard).is_file() for shard in shards)
