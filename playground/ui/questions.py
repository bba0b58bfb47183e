"""What the views ask of the server about a saved run."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from playground.errors import SpecError
from playground.events import Monitor
from playground.analysis.comparison import compare
from playground.spec import Text, TokenId
from playground.store.runs import StoreError
from playground.trace import Trace
from playground.ui.service import Service


class Question(BaseModel):
    kind: Literal["probe", "check", "compare"]
    run: str
    pinned: str = ""
    row: int = 0
    text: Text = Field("", max_length=100_000)
    before: list[TokenId] = []


def answerer(service: Service) -> Callable[[str], Coroutine[Any, Any, str]]:
    async def ask(question: str) -> str:
        try:
            return to_json(
                {"answer": await asyncio.to_thread(_answer, service, Question.model_validate_json(question))}
            ).decode()
        except (SpecError, StoreError) as error:
            return to_json({"error": str(error)}).decode()
        except ValidationError as error:
            return to_json({"error": f"That text cannot be used: {error.errors()[0]['msg']}."}).decode()

    return ask


def _answer(service: Service, question: Question) -> object:
    trace = Trace.model_validate_json(service.trace_json(question.run))
    if question.kind == "compare":
        return compare(Trace.model_validate_json(service.trace_json(question.pinned)), trace)
    spec = service.admit(trace.spec)
    service.wait_for_imports()
    from playground.engine.questions import check_text, probe

    if question.kind == "check":
        return check_text(spec, question.row, question.text)
    return service.submit(lambda: probe(spec, question.row, question.before, question.text, Monitor())).result()
