"""A trace as coloured tokens in a terminal."""

import re
from itertools import pairwise

from rich.console import Console
from rich.text import Text

from playground.trace import Prompt, Result, Row, Trace, text_of

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f]")
_TOKEN_STYLES = ("black on grey85", "black on grey74")
_SHOWN_AT_EACH_END = 60


def show(trace: Trace, console: Console) -> None:
    environment, cost = trace.environment, trace.cost
    facts = f"{environment.device} · {environment.dtype} · {cost.forward_passes} forward passes · {cost.seconds:.2f} s"
    console.print(Text.assemble((_visible(trace.spec.model), "bold"), f" · {facts}"))
    for finding in trace.findings:
        rows = f"Row {', '.join(str(row + 1) for row in finding.rows)}: " if finding.rows and trace.rows[1:] else ""
        console.print(Text(f"! {rows}{_visible(finding.message)}", style="yellow"))
    for number, row in enumerate(trace.rows, 1):
        console.print()
        if trace.rows[1:] or row.decoder_prefix:
            console.print(_heading(trace, row, number))
        if row.prompt.ids:
            console.print(_prompt(row.prompt))
        for result in row.results:
            console.print(_result(trace, result))
        for place, entry in enumerate((row.ranking or [])[:10], 1):
            console.print(Text(f"{place:>3}. {entry.with_end:8.3f}  {_visible(entry.text)}"))


def _visible(text: str) -> str:
    """Model output is untrusted: an escape character must not reach the terminal."""
    return _UNPRINTABLE.sub(lambda found: "↵" if found.group() == "\n" else repr(found.group())[1:-1], text)


def _heading(trace: Trace, row: Row, number: int) -> Text:
    roles = zip(row.decoder_prefix, row.decoder_prefix_roles, strict=True)
    prefix = [f"{_visible(trace.vocabulary[token].strip())} ({role})" for token, role in roles]
    return Text(" · ".join(filter(None, [f"Row {number}", row.language, *prefix])), style="bold")


def _prompt(prompt: Prompt) -> Text:
    line = Text()
    edges = [0, *(edge for span in prompt.cut for edge in span), len(prompt.ids)]
    for part, (start, end) in enumerate(pairwise(edges)):
        pieces = prompt.pieces[start:end]
        if (hidden := len(pieces) - 2 * _SHOWN_AT_EACH_END) > 0:
            pieces = [*pieces[:_SHOWN_AT_EACH_END], f" …{hidden:,} tokens… ", *pieces[-_SHOWN_AT_EACH_END:]]
        if part % 2:
            line.append(f"[✂ {end - start:,} cut:{_visible(text_of(pieces))}]", style="dim strike")
        else:
            for index, piece in enumerate(filter(None, pieces)):
                line.append(_visible(piece), style=_TOKEN_STYLES[index % 2])
    return line


def _result(trace: Trace, result: Result) -> Text:
    finish = result.finish
    line = Text(f"G{result.group + 1} {result.score:8.3f}  ", style="none")
    offset = 0
    for index, piece in enumerate(result.pieces):
        style = "white on red underline" if index in result.violations else _TOKEN_STYLES[index % 2]
        for character in piece or "":
            in_stop = (finish.start or 0) <= offset < (finish.end or 0)
            line.append(_visible(character), style="bold white on magenta" if in_stop else style)
            offset += 1
    ending = finish.reason.replace("_", " ")
    if finish.string:
        ending = f"stop “{_visible(finish.string)}” at characters {finish.start}–{finish.end}"
    elif finish.token_id is not None:
        ending += f" {_visible(trace.vocabulary[finish.token_id])}"
    line.append(f"  ■ {ending}", style="magenta")
    if result.violations:
        line.append(f"  ✗ outside the mask from step {result.violations[0] + 1}", style="red")
    return line
