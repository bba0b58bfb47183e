"""Greedy, beam and sampled results equal generate()'s."""

import random

import pytest

from tests.support import tiny
from tests.support.runs import best, run
from tests.support.stock import GPT2, SMOL, T5, assert_equal_results, generate, stock, teacher_forced

PROMPTS = {GPT2: "The lighthouse keeper said", SMOL: "My advice:", T5: "translate English to German: We sail at dawn."}


def check(name, prompt, search):
    trace = run(name, prompt, **search)
    assert_equal_results(trace.rows[0].results, generate(stock(name)[0], trace.rows[0], search))


@pytest.mark.parametrize(
    "search",
    [
        {},
        {"repetition_penalty": 1.4, "no_repeat_ngram_size": 2},
        {"num_beams": 4},
        {"num_beams": 3, "repetition_penalty": 1.3, "length_penalty": 2.0, "early_stopping": "never"},
        {"do_sample": True, "seed": 7, "temperature": 0.8, "top_p": 0.9},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", PROMPTS)
def test_real_models(name, search):
    check(name, PROMPTS[name], search | {"max_new_tokens": 12})


def random_search(rng, name):
    def some_ids(count):
        return rng.sample(range(3, tiny.VOCABULARY - 20), count)

    options = {
        "repetition_penalty": rng.choice([0.8, 1.5]),
        "encoder_repetition_penalty": 1.3,
        "no_repeat_ngram_size": rng.randint(1, 3),
        "encoder_no_repeat_ngram_size": 2,
        "min_new_tokens": rng.randint(1, 5),
        "min_length": rng.randint(1, 12),
        "bad_words_ids": [[token] for token in some_ids(40)] + [some_ids(2)],
        "sequence_bias": [[[token], 2.5] for token in some_ids(9)],
        "suppress_tokens": some_ids(60),
        "begin_suppress_tokens": some_ids(150),
        "forced_eos_token_id": tiny.END,
        "exponential_decay_length_penalty": (2, 1.2),
        "renormalize_logits": True,
        "remove_invalid_values": True,
    }
    search = {key: options[key] for key in rng.sample(sorted(options), rng.randint(0, 4))}
    if name == "bart":  # its forced first token is in our decoder prefix, so it is not where output begins
        search.pop("begin_suppress_tokens", None)
    search |= {"max_new_tokens": rng.randint(2, 10), "eos_token_id": [tiny.END, *some_ids(rng.choice([0, 25]))]}
    if rng.random() < 0.6:
        early_stopping, length_penalty = rng.choice([True, False, "never"]), rng.choice([-1.0, 0.0, 1.0, 2.0])
        return search | {
            "num_beams": rng.randint(2, 5),
            "early_stopping": early_stopping,
            "length_penalty": length_penalty,
        }
    if rng.random() < 0.6:
        filters = {"temperature": 1.7, "top_k": 20, "top_p": 0.8, "min_p": 0.05, "typical_p": 0.7, "top_h": 0.6}
        filters |= {"epsilon_cutoff": 0.003, "eta_cutoff": 0.003}
        return search | {"do_sample": True, "seed": rng.randrange(999)} | dict(rng.sample(sorted(filters.items()), 3))
    return search


@pytest.mark.parametrize("name", [*tiny.ARCHITECTURES, "openai-gpt"])
def test_random_searches_on_tiny_models(tiny_model, name):
    rng = random.Random(name)
    for _ in range(12):
        search = random_search(rng, name)
        check(tiny_model(name), " ".join(rng.sample(tiny.TEXT.split(), rng.randint(2, 7))), search)


def test_beam_sampling_draws_as_generate_does():
    check(GPT2, "Once", {"max_new_tokens": 8, "num_beams": 3, "do_sample": True, "seed": 3, "temperature": 1.5})


def test_several_samples_are_runs_with_consecutive_seeds():
    together = run(do_sample=True, seed=5, num_return_sequences=3, max_new_tokens=6).rows[0].results
    alone = [best(run(do_sample=True, seed=5 + offset, max_new_tokens=6)).ids for offset in range(3)]
    assert [result.ids for result in sorted(together, key=lambda result: result.lane)] == alone
    assert len(set(map(tuple, alone))) == 3


def test_a_drawn_seed_is_recorded_and_repeats_the_run():
    search = {"do_sample": True, "num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0, "max_new_tokens": 6}
    first = run(**search)
    assert first.settings["seed"].source == "drawn"
    again, other = (run(**search, seed=first.setting("seed") + offset) for offset in (0, 1))
    outputs = [[result.ids for result in trace.rows[0].results] for trace in (first, again, other)]
    assert outputs[0] == outputs[1] != outputs[2]


@pytest.mark.parametrize("name", [GPT2, T5])
def test_log_p_add_up_to_the_score_and_match_a_teacher_forced_pass(name):
    rows = [{"prompt": "translate English to French: Hello."}, {"prompt": "summarize: The tide was out and we walked."}]
    trace = run(name, rows=rows, num_beams=3, max_new_tokens=8)
    for row in trace.rows:
        for result in row.results:
            assert sum(result.logprobs) / len(result.ids) == pytest.approx(result.score, abs=1e-4)
            assert result.logprobs == pytest.approx(teacher_forced(stock(name)[0], row, result.ids), abs=1e-3)


@pytest.mark.parametrize(("name", "pad"), [(GPT2, 0), (GPT2, 11), (GPT2, 50256), (T5, 0), (T5, 1), (T5, 6)])
def test_the_pad_id_changes_nothing(name, pad):
    rows = [{"prompt": "Hi, Bob! <pad> <|endoftext|> How, then"}, {"prompt": "Yes,"}]
    search = {
        "num_beams": 4,
        "num_beam_groups": 2,
        "diversity_penalty": 1.0,
        "max_new_tokens": 8,
        "eos_token_id": [13, 5],
    }
    usual, padded = run(name, rows=rows, **search), run(name, rows=rows, pad_token_id=pad, **search)
    assert [row.results for row in padded.rows] == [row.results for row in usual.rows]
