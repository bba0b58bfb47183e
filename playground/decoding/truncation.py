"""Choosing which prompt tokens to cut."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from playground.errors import SpecError
from playground.spec import READS_PAST_THE_WINDOW, Policy, Truncation
from playground.trace import Pieces, Span, Window


@dataclass(frozen=True)
class Layout:
    """A tokenised prompt and its structure."""

    ids: list[int]
    pieces: Pieces
    protected: frozenset[int] = frozenset()  # added special tokens, language tags, chat scaffolding
    old_turns: list[Span] = field(default_factory=list)  # whole chat turns that may go, oldest first
    system: frozenset[int] = frozenset()


def plan_cut(layout: Layout, window: Window, reserved: int, truncation: Truncation) -> list[Span]:
    """The token ranges to cut so that the prompt and `reserved` new tokens fit the window."""
    if window.size is None or window.policy in READS_PAST_THE_WINDOW:
        return []
    room = window.size - reserved
    if room < 1:
        raise SpecError.about(
            "search.max_new_tokens",
            reserved,
            f"the window holds {window.size} tokens, so an allowance of {reserved} leaves no room for the prompt: "
            f"{1 - room} short for even one token, and {len(layout.ids) - room} short for all {len(layout.ids)}. "
            "Ask for fewer new tokens, widen the window, or use the slide policy.",
        )
    excess = len(layout.ids) - room
    if excess <= 0:
        return []
    counts = f"The window holds {window.size}" + (f", {reserved} are kept for the answer" if reserved else "")
    if window.policy == "refuse":
        raise SpecError.about(
            "truncation.policy",
            "refuse",
            f"the prompt has {len(layout.ids)} tokens and there is room for {room}, so it is {excess} too long. "
            f"{counts}. Shorten the prompt, or choose a policy that cuts.",
        )
    cut = _choose(layout, window.policy, excess, truncation.snap == "line")
    if cut is None:
        raise SpecError.about(
            "truncation.window",
            window.size,
            f"no room for any of the prompt's text. {counts}, and the room left, {room}, must hold a whole character "
            "besides any special tokens, language tags and chat scaffolding. Widen the window"
            + (", or ask for fewer new tokens." if reserved else "."),
        )
    return spans_of(cut)


def spans_of(indexes: Iterable[int]) -> list[Span]:
    spans: list[Span] = []
    for index in sorted(indexes):
        if spans and spans[-1][1] == index:
            spans[-1] = (spans[-1][0], index + 1)
        else:
            spans.append((index, index + 1))
    return spans


def _choose(layout: Layout, policy: Policy, excess: int, to_lines: bool) -> set[int] | None:
    cut: set[int] = set()
    untouchable = layout.protected
    if policy in ("left", "absorb"):
        untouchable |= layout.system
        for turn in layout.old_turns:
            cut.update(range(*turn))
            if len(cut) >= excess:
                return cut
    text = [index for index in range(len(layout.ids)) if index not in untouchable and index not in cut]
    keep = len(text) - (excess - len(cut))
    if keep < 1:
        return None
    head = {"right": keep, "middle": (keep + 1) // 2}.get(policy, 0)
    start, end = head, len(text) - (keep - head)
    widened = [_widen(text, start, end, layout.pieces, _at_character)]
    if to_lines:
        # Some vocabularies join a line break to what is before it, others to the indentation after it. Both edges
        # of a cut must be on the same side of their break, or two lines would run together.
        after, before = (_widen(text, start, end, layout.pieces, edge) for edge in (_after_break, _before_break))
        widened.insert(0, after if len(range(*after)) <= len(range(*before)) + 1 else before)
    # If not even one line fits, part of a line is better than nothing.
    return next((cut.union(text[start:end]) for start, end in widened if end - start < len(text)), None)


def _widen(text: Sequence[int], start: int, end: int, pieces: Pieces, is_edge: Callable[[Pieces, int], bool]) -> Span:
    def may_part(place: int) -> bool:
        return place in (0, len(text)) or text[place] != text[place - 1] + 1 or is_edge(pieces, text[place])

    while not may_part(start):
        start -= 1
    while not may_part(end):
        end += 1
    return start, end


def _at_character(pieces: Pieces, index: int) -> bool:
    return pieces[index - 1] is not None


def _after_break(pieces: Pieces, index: int) -> bool:
    return (pieces[index - 1] or "").endswith("\n")


def _before_break(pieces: Pieces, index: int) -> bool:
    return _at_character(pieces, index) and (pieces[index] or "").startswith(("\n", "\r"))
