"""The token that best shows what happened in a run, or how two runs differ."""

from itertools import zip_longest
from typing import NamedTuple

from playground.analysis.comparison import first_difference
from playground.trace import Result, Trace


class Place(NamedTuple):
    row: int
    node: int | None


def decisive_alone(trace: Trace, row: int = 0) -> Place:
    """Where the mask was left or a stop fired; else the first token."""
    results = trace.rows[row].results
    for result in results:
        if result.violations:
            return Place(row, result.nodes[result.violations[0]])
    return _place(row, results[0] if results else None, results[0].finish.token or 0 if results else 0)


def decisive_pair(first: Trace, second: Trace, row: int = 0) -> tuple[Place, Place]:
    """The first token that differs, in the best result that does."""
    for one, other in zip_longest(first.rows[row].results, second.rows[row].results):
        if one and other and (step := first_difference(one.ids, other.ids)) is not None:
            return _place(row, one, step), _place(row, other, step)
    return decisive_alone(first, row), decisive_alone(second, row)


def _place(row: int, result: Result | None, step: int) -> Place:
    return Place(row, result.nodes[min(step, len(result.nodes) - 1)] if result and result.nodes else None)
