"""Traces to store, without a model."""

import secrets

from playground.lessons import BUILT_IN, EXAMPLES, read_lesson


def recorded(step="stop", lesson=None, **changes):
    file = BUILT_IN / f"{lesson}.json" if lesson else EXAMPLES
    return (
        read_lesson(file).recordings[step].trace.model_copy(update={"id": secrets.token_hex(16)} | changes, deep=True)
    )


def spoken():
    return recorded("detected", "05-wrong-language")


def with_prompt(text):
    trace = recorded()
    trace.spec.prompt = text
    return trace
