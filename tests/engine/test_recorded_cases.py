"""Results recorded from transformers 4.56.2, the last version that shipped group search."""

import json

import pytest

import playground
from tests.support.runs import FIXTURES, codes
from tests.support.stock import assert_equal_results


def cases(name):
    return sorted(json.loads((FIXTURES / name).read_text())["cases"], key=lambda case: case["spec"]["model"])


def check(spec, expected):
    trace = playground.run(spec)
    assert_equal_results(trace.rows[0].results, [(result["ids"], result["score"]) for result in expected])
    return trace


@pytest.mark.parametrize("case", cases("group_beams.json"))
def test_group_beams(case):
    check(case["spec"], case["results"])


@pytest.mark.parametrize("case", cases("pitfalls.json"))
def test_pitfalls(case):
    assert "pitfall" in codes(check(case["spec"], case["results"]))
    assert "pitfall" not in codes(check(case["spec"] | {"pitfalls": []}, case["results_without_pitfall"]))
