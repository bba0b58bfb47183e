"""Gathering the findings of a trace."""

from playground.analysis import about_checks, about_masks, about_prompts, about_search, about_setup, about_stops
from playground.trace import Finding, Trace

_ROW_CHECKS = (about_prompts.check, about_stops.check, about_masks.check, about_search.check)


def findings_of(trace: Trace) -> list[Finding]:
    """A finding that holds word for word in several rows is given once."""
    by_message: dict[str, Finding] = {}
    for index, row in enumerate(trace.rows):
        for check in _ROW_CHECKS:
            for finding in check(trace, row):
                by_message.setdefault(finding.message, finding).rows.append(index)
    return [*about_setup.warnings(trace), *about_checks.check(trace), *by_message.values(), *about_setup.notes(trace)]
