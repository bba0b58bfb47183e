import random
import threading

import pytest

import playground
from playground.decoding.stops import Stops, Watch
from playground.events import Step
from playground.trace import text_of
from tests.support.naive import first_stop
from tests.support.runs import best, codes, finding, run, say
from tests.support.stock import GPT2, T5


def test_matching_depends_on_neither_order_nor_tokenisation():
    rng = random.Random(0)
    for _ in range(3000):
        strings = ["".join(rng.choices("ab龍", k=rng.randint(1, 5))) for _ in range(rng.randint(1, 4))]
        tokens = ["".join(rng.choices("ab龍c", k=rng.randint(0, 4))) for _ in range(6)]
        stops, watch = Stops(strings), Watch()
        for token in tokens:
            watch = watch if watch.match else stops.feed(watch, token, 0)
        assert watch.match == first_stop("".join(tokens), strings)


def test_a_stop_inside_a_token_records_the_overhang():
    result = say(" Thursday", stop={"strings": ["hurs"]})
    finish = result.finish
    assert (result.text, finish.token, finish.start, finish.end, finish.overhang) == (" T", 0, 2, 6, "day")
    assert say(" Thursday", stop={"strings": ["hurs"], "include": True}).text == " Thurs"


def test_a_near_miss_does_not_fire():
    trace = run(allowed={"entries": ["a bc"], "leading_space": False}, stop={"strings": ["abc"]})
    assert best(trace).finish.reason == "eos"
    assert [(miss.string, miss.start, miss.end) for miss in best(trace).near_misses] == [("abc", 0, 1)]
    assert trace.rows[0].stops_never_fired == ["abc"]
    assert run(allowed={"entries": ["a bc"]}, stop={"strings": ["z", "b"]}).rows[0].stops_never_fired == ["z"]
    assert "“a”" in finding(trace, "stop_missed").message


@pytest.mark.parametrize(("stop", "text"), [("aus", "Das H"), (" Haus", "Das"), ("Haus", "Das "), ("Das", "")])
def test_sentencepiece_spaces(stop, text):
    result = say("Das Haus", model=T5, stop={"strings": [stop]})
    assert (result.finish.reason, result.text) == ("stop_string", text)


def test_an_encoder_decoder_output_has_no_leading_space():
    assert say("Das Haus", model=T5, stop={"strings": [" Das"]}).finish.reason == "eos"


def test_a_stop_over_byte_tokens_covers_them_all():
    result = say(" a鱻b", stop={"strings": ["鱻", "\ufffd"]})
    assert result.pieces == [" a", None, None, "鱻"]
    assert (result.finish.string, result.finish.token, result.finish.start, result.finish.end) == ("鱻", 3, 2, 3)
    assert say(" 龍!", stop={"strings": ["龍"]}).text == " "


def test_special_tokens_are_spelled_out_except_the_end_token():
    assert say("Das<extra_id_0> Haus", model=T5, stop={"strings": ["<extra_id_0>"]}).finish.reason == "stop_string"
    assert say("Das", model=T5, stop={"strings": ["</s>"]}).finish.reason == "eos"


def test_stops_never_match_the_prompt():
    trace = run(prompt="Title\n", allowed={"entries": ["\nBody"]}, stop={"strings": ["\n\n", "Title"]})
    assert best(trace).text == "\nBody"
    assert "generate() would have stopped" in finding(trace, "stop_straddles_prompt").message


def test_streaming_never_takes_text_back():
    events = []
    spec = {"model": GPT2, "prompt": "one, two,", "allowed": {"entries": ["three, four, four, five, six"]}}
    trace = playground.run(spec | {"stop": {"strings": [" four, five"]}}, events.append)
    pieces, shown = [], []
    for step in (event for event in events if isinstance(event, Step)):
        pieces.append(step.nodes[0].piece)
        shown += [text_of(pieces)[:length] for length in step.settled.values()]
    assert shown == [" three", " three,", " three,", " three,", " three, four,", " three, four,"]
    assert best(trace).text == " three, four,"


@pytest.mark.parametrize("groups", [{}, {"num_beam_groups": 2, "diversity_penalty": 1.0}])
def test_each_hypothesis_ends_at_its_own_stop(groups):
    results = (
        run(prompt="The harbour was", stop={"strings": ["."]}, num_beams=4, early_stopping=True, **groups)
        .rows[0]
        .results
    )
    assert len({len(result.ids) for result in results}) > 1
    for result in results:
        assert text_of(result.pieces) == result.text + "." * (result.finish.reason == "stop_string")
        assert "." not in result.text
        assert result.score == pytest.approx((sum(result.logprobs) - result.diversity) / len(result.ids), abs=1e-4)


@pytest.mark.parametrize("ends", [[11, 13], [13, 11]])
def test_the_end_token_that_fired_is_recorded(ends):
    for spec in ({"eos_token_id": ends}, {"stop": {"token_ids": ends}}):
        result = best(run(rows=[{"prefix": " yes, no."}], **spec))
        assert (result.text, result.finish.reason, result.finish.token_id) == (" yes", "eos", 11)


def test_stops_beat_min_new_tokens_and_the_length_limit():
    prompt = "Monday, Tuesday, Wednesday"
    assert best(run(prompt=prompt, stop={"token_ids": [11]}, min_new_tokens=5)).ids == [11]
    assert best(run(prompt=prompt, stop={"strings": [","]}, min_new_tokens=5)).ids == [11]
    assert best(run(prompt=prompt, stop={"strings": [","]}, max_new_tokens=1)).finish.reason == "stop_string"
    forced = best(run(prompt=prompt, forced_eos_token_id=50256, max_new_tokens=2))
    assert (forced.ids, forced.text, forced.finish.reason) == ([11, 50256], ",", "length")


def test_cancelling_keeps_what_was_made():
    cancel = threading.Event()
    spec = {"model": GPT2, "prompt": "Rain", "search": {"num_beams": 2}}
    trace = playground.run(
        spec, lambda event: isinstance(event, Step) and event.nodes[0].step == 2 and cancel.set(), cancel
    )
    assert [(len(result.ids), result.finish.reason) for result in trace.rows[0].results] == [(3, "cancelled")] * 2


def test_the_stop_pitfalls():
    assert say(" four, six", stop={"strings": [" four, five"]}).finish.reason == "eos"
    assert say(" four, six", stop={"strings": [" four, five"]}, pitfalls=["stop_on_first_token"]).ids == [1440]
    assert say(" Thursday", stop={"strings": ["day"]}, pitfalls=["stop_on_suffix"]).finish.reason == "stop_string"
    missed = run(allowed={"entries": ["Thursday"]}, stop={"strings": ["hurs"]}, pitfalls=["stop_on_suffix"])
    assert best(missed).finish.reason == "eos"
    assert "ends inside a token" in finding(missed, "stop_missed").message
    assert "pitfall" in codes(missed)
