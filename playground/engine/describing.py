"""What the page's controls need to know of a model, short of running it."""

from dataclasses import dataclass

from playground.decoding.allowed import transitions_from
from playground.engine.preparing import prepare
from playground.errors import SpecError
from playground.models.card import card_of
from playground.models.languages import name_of
from playground.spec import Spec


@dataclass(frozen=True)
class Abilities:
    hears_audio: bool
    chats: bool
    encoder_decoder: bool
    languages: dict[str, str]  # names by code
    has_source_language: bool


def abilities_of(model: str, tokenizer: str | None, revision: str | None) -> Abilities:
    card = card_of(model, tokenizer, revision)
    return Abilities(
        hears_audio=card.hears_audio,
        chats=bool(card.vocabulary.tokenizer.chat_template),
        encoder_decoder=card.config.is_encoder_decoder,
        languages={code: name_of(code) for code in card.scheme.codes} if card.scheme else {},
        has_source_language=bool(card.scheme and card.scheme.has_source_language),
    )


def entries_as_transitions(spec: Spec) -> dict[int, list[int]]:
    """The map that allows every entry after each row's last token, and usually more."""
    rows = prepare(spec).rows
    if not all(row.entries for row in rows):
        raise SpecError("allowed.entries: there are none to make a map from. Type some first.")
    return transitions_from((row.start[-1], *ids) for row in rows if row.entries for ids in row.entries.ids)
