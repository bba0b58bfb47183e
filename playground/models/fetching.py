"""Downloading a model, or bringing its copy on disk up to date."""

from typing import Any

from transformers import AutoFeatureExtractor, AutoTokenizer

from playground.downloads import repository_of
from playground.models.card import card_of
from playground.models.hub import explained, location


def fetch(name: str) -> None:
    """Through transformers, which knows the few files that it needs among a repository's many."""
    card, source = card_of(name), location(repository_of(name))
    readers: list[Any] = [AutoTokenizer, *[AutoFeatureExtractor] * card.hears_audio, card.auto_class]
    with explained("model", name):
        for reader in readers:
            reader.from_pretrained(source, trust_remote_code=False)
