"""Everything that the search needs to decode one row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from playground.decoding.allowed import Position
from playground.decoding.rules import Context, Rules
from playground.decoding.scoring import Path
from playground.decoding.settings import token_ids_in
from playground.decoding.stops import Stops
from playground.decoding.text import TokenBytes


@dataclass(frozen=True)
class Plan:
    settings: Mapping[str, Any]
    context: Context
    root: Path
    rules: Rules
    stops: Stops
    token_bytes: TokenBytes
    starts_text: bool  # the output is a text of its own, not the rest of the prompt
    prefix: Sequence[int] = ()
    allowed: Position | None = None
    enforce: bool = True
    has_dead_ends: bool = True
    finished_group_tokens: Sequence[int] = ()  # what a finished group counts as in the diversity penalty

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        return frozenset(end_tokens_of(self.settings, self.context.stop_token_ids))

    @cached_property
    def width(self) -> int:
        return int(self.settings["num_beams"] // self.settings["num_beam_groups"])

    @cached_property
    def one_beam(self) -> bool:
        return bool(self.settings["num_beams"] == 1)

    @property
    def lane_count(self) -> int:
        return int(self.settings["num_return_sequences" if self.one_beam else "num_beam_groups"])

    def score(self, total: float, length: int) -> float:
        return float(total / max(length, 1) ** self.settings["length_penalty"])


def end_tokens_of(settings: Mapping[str, Any], stop_token_ids: Sequence[int]) -> list[int]:
    return [*token_ids_in(settings.get("eos_token_id")), *stop_token_ids]
