"""Whatever a scorer shares, sweeps or remembers, it gives the logits of one plain pass."""

import random

import pytest
import torch

from playground.events import Monitor
from playground.models import tree_scorer
from playground.models.memory import Memories, Memory
from playground.models.scorers import scorer_for
from playground.models.weights import Loaded
from playground.trace import Cost, Window
from tests.support import tiny
from tests.support.naive import logits_after
from tests.support.runs import best, forget_everything, run
from tests.support.stock import GPT2, SMOL, T5, assert_equal_results, stock


def wander(folder, policy="left", size=None, budget=10**8, prompt_length=9, steps=30):
    """Grow a random tree that now and then jumps back to an old branch. Returns the scorer's name."""
    model, rng = stock(folder)[0], random.Random(0)
    table = tiny.POSITIONS if model.config.model_type in ("gpt2", "gptj") else None
    window = Window(
        policy=policy, size=size, source="spec", config_limit=None, tokenizer_limit=None, position_table=table
    )
    prompt = rng.choices(range(3, 280), k=prompt_length)
    loaded = Loaded(model, memory=Memories(Memory(budget), Memory(budget)))
    for _run in range(2):
        scorer, reading = scorer_for(loaded, window, prompt_length + steps + 1, None, Cost(), Monitor())
        root = scorer.root(reading, prompt)
        levels = [[root]]
        for step in range(steps):
            paths = rng.choice(levels) if step % 9 == 8 else levels[-1]
            with torch.inference_mode():
                logits = scorer.logits(paths, [paths[0].child(5)])
            place = rng.randrange(len(paths))
            expected = logits_after(model, paths[place].last(10**6), [], [], policy, size)
            torch.testing.assert_close(logits[place], expected, atol=1e-3, rtol=1e-3)
            levels.append(list(dict.fromkeys(rng.choice(paths).child(rng.randrange(3, 9)) for _ in range(7))))
        assert max(loaded.memory.states.size, loaded.memory.logits.size) <= budget
    return scorer.name


def test_every_listed_model_type_is_tested():
    assert set(tree_scorer.MODEL_TYPES) == set(tiny.TREE_MODELS)


@pytest.mark.parametrize("name", tiny.TREE_MODELS)
def test_a_tree_longer_than_the_position_limit(tiny_model, name):
    assert wander(tiny_model(name)) == "tree"


@pytest.mark.parametrize("name", tiny.BATCHED_MODELS)
def test_other_models_are_batched(tiny_model, name):
    assert wander(tiny_model(name), steps=20) == "batched"


@pytest.mark.parametrize("budget", [0, 20_000])
@pytest.mark.parametrize("name", ["llama", "bloom"])
def test_forgetting_changes_nothing(tiny_model, name, budget):
    wander(tiny_model(name), budget=budget)


@pytest.mark.parametrize("budget", [0, 10**8])
@pytest.mark.parametrize("policy", ["slide", "evict"])
@pytest.mark.parametrize("name", ["gpt2", "llama", "bloom"])
def test_windows_past_the_position_limit(tiny_model, name, policy, budget, monkeypatch):
    monkeypatch.setattr(tree_scorer, "_CHUNK", 16)
    wander(tiny_model(name), policy, size=6, budget=budget, prompt_length=60, steps=11)


@pytest.mark.parametrize("name", [GPT2, SMOL, T5])
def test_a_run_that_visits_no_new_node_needs_no_forward_pass(name):
    prompt = "translate English to German: The ferry is late again."
    run(name, prompt, num_beams=3, max_new_tokens=8)
    reused = run(name, prompt, num_beams=3, max_new_tokens=5)
    forget_everything()
    fresh = run(name, prompt, num_beams=3, max_new_tokens=5)
    assert reused.cost.forward_passes == 0 < fresh.cost.forward_passes
    assert_equal_results(reused.rows[0].results, [(result.ids, result.score) for result in fresh.rows[0].results])


def test_editing_the_end_of_a_prompt_computes_only_the_new_tokens():
    run(prompt="The ferry left the old harbour before dawn and", max_new_tokens=1)
    assert run(prompt="The ferry left the old harbour before noon but", max_new_tokens=1).cost.tokens_computed == 2


def test_forced_tokens_are_read_in_one_pass():
    forget_everything()
    assert run(rows=[{"prefix": " one two three four five"}], max_new_tokens=6).cost.forward_passes == 1
    assert run(allowed={"entries": ["six seven eight nine ten"]}).cost.forward_passes == 1


def test_nothing_is_reused_after_the_weights_change(tmp_path):
    before = best(run(tiny.save(tmp_path, "llama", seed=1), max_new_tokens=3))
    assert best(run(tiny.save(tmp_path, "llama", seed=2), max_new_tokens=3)).logprobs != before.logprobs


def test_nothing_is_reused_across_dtypes(tiny_model):
    run(tiny_model("llama"), max_new_tokens=3)
    trace = run(tiny_model("llama"), max_new_tokens=3, dtype="bfloat16")
    assert trace.cost.forward_passes > 0
    assert "low_precision" in {finding.code for finding in trace.findings}
