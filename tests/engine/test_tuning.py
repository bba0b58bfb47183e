"""Tuned layers give the stock layers' numbers, whether or not this processor would choose them."""

import copy
import itertools

import pytest
import torch

from playground.decoding.candidates import top, top_of_all
from playground.models import packing, tuning
from tests.support import tiny
from tests.support.runs import best, forget_everything, run
from tests.support.stock import stock

pytestmark = pytest.mark.skipif("fbgemm" not in torch.backends.quantized.supported_engines, reason="x86 only")


@pytest.mark.parametrize("tokens", [3, 24])
@pytest.mark.parametrize("name", [*tiny.TREE_MODELS, *tiny.TWO_PART_MODELS])
def test_tuned_equals_stock(tiny_model, name, tokens, monkeypatch):
    monkeypatch.setattr(packing, "_beats", lambda *_: True)
    plain = copy.deepcopy(stock(tiny_model(name))[0]).half().float().requires_grad_(False)
    tuned = copy.deepcopy(plain)
    tuning.tune(tuned, 0)
    assert any(isinstance(module, packing.Packed) for module in tuned.modules())
    ids = torch.arange(3, 3 + tokens)[None]
    inputs = {"input_ids": ids} | ({"decoder_input_ids": ids.flip(1)} if plain.config.is_encoder_decoder else {})
    torch.testing.assert_close(tuned(**inputs).logits, plain(**inputs).logits, atol=2e-4, rtol=1e-4)


def test_only_weights_that_sixteen_bits_hold_are_halved():
    weight = torch.randn(2048, 64, generator=torch.Generator().manual_seed(0))
    assert packing.fits_sixteen_bits(weight.bfloat16().float())
    assert not packing.fits_sixteen_bits(weight)
    for stray in (1 + 2**-20, 2.0**17):
        spoiled = weight.half().float()
        spoiled[-1, -1] = stray
        assert not packing.fits_sixteen_bits(spoiled)


def test_right_guesses_save_passes_and_change_nothing():
    forget_everything()
    trace = run(prompt="red, green, blue, red, green, blue, red,", max_new_tokens=12)
    assert best(trace).text == " green, blue, red," * 2
    assert trace.cost.forward_passes <= 4


def test_guesses_stay_inside_the_position_table():
    assert len(best(run(prompt="a b " * 600 + "a", max_new_tokens=6, min_new_tokens=6)).ids) == 6


def test_the_search_by_blocks_finds_what_a_whole_sort_finds():
    generator = torch.Generator().manual_seed(0)
    for rows, size, count in itertools.product([1, 3, 40], [50, 1024, 5001], [1, 8, 70]):
        values, offsets = torch.randn(rows, size, generator=generator), torch.randn(rows, 1, generator=generator)
        values[:, -1] += 3  # past the last whole block
        values[values < 0.5] = -torch.inf
        sums = (values + offsets).view(-1)
        assert sums[top_of_all(values, offsets, count)].tolist() == sums.sort(descending=True).values[:count].tolist()
        assert values.gather(1, top(values, count)).equal(values.sort(descending=True).values[:, :count])
