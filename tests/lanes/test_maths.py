"""Lane-wise words and their generated adjoints, against float64."""

import math

import pytest
import torch
from torch.testing import assert_close

from impasto import lanes
from impasto.lanes import where
from impasto.lanes.noise import normal
from tests.lanes.harness import COUNT, lanewise, uniform

# Each word as lane code and in PyTorch, for x of either sign and y > 0.
WORDS = {
    "arithmetic": (lambda x, y: (2 - x) * y / (y + 1) + -x * x + 3 / y,) * 2,
    "folded": (lambda x, y: (0 + x * 1 - 0) / 1 + y * 0,) * 2,
    "abs": (lambda x, y: abs(x),) * 2,
    "minimum": (lanes.minimum, torch.minimum),
    "maximum": (lanes.maximum, torch.maximum),
    "clamp": (lambda x, y: lanes.clamp(x, -1.0, 2.0), lambda x, y: x.clamp(-1, 2)),
    "where": (lambda x, y: where(x < y, x * y, 7.0), lambda x, y: torch.where(x < y, x * y, 7.0)),
    "floor": (lambda x, y: lanes.floor(x) * y, lambda x, y: x.floor() * y),
    "sqrt": (lambda x, y: lanes.sqrt(y), lambda x, y: y.sqrt()),
    "rsqrt": (lambda x, y: lanes.rsqrt(y), lambda x, y: y.rsqrt()),
    "exp": (lambda x, y: lanes.exp(x), lambda x, y: x.exp()),
    "log2": (lambda x, y: lanes.log2(y), lambda x, y: y.log2()),
    "sigmoid": (lambda x, y: lanes.sigmoid(x), lambda x, y: x.sigmoid()),
    "tanh": (lambda x, y: lanes.tanh(x / y), lambda x, y: (x / y).tanh()),
    "cos": (lambda x, y: lanes.cos_sin(x)[0], lambda x, y: x.cos()),
    "sin": (lambda x, y: lanes.cos_sin(x)[1], lambda x, y: x.sin()),
    "dot": (lambda x, y: lanes.dot([x, 2.0], [y, y]), lambda x, y: x * y + 2 * y),
    "detach": (lambda x, y: lanes.detach(x) * y, lambda x, y: x.detach() * y),
    "with_slopes": (lambda x, y: lanes.with_slopes(x, (y, 3.0)), lambda x, y: x.detach() + 3 * (y - y.detach())),
}


@pytest.mark.parametrize(("word", "twin"), WORDS.values(), ids=WORDS)
def test_value_and_gradient(word, twin, device):
    def with_gradients(x, y, pull):
        result = word(x, y)
        return [result, *lanes.gradients([(result, pull)], [x, y])]

    inputs = uniform(-7, 7), uniform(0.1, 5, seed=1), uniform(-1, 1, seed=2)
    x, y, pull = (tensor.double().requires_grad_() for tensor in inputs)
    result = twin(x, y)
    wanted = [result, *torch.autograd.grad(result, [x, y], pull, materialize_grads=True)]
    assert_close(lanewise(with_gradients, inputs, device), wanted, rtol=5e-6, atol=5e-6, check_dtype=False)


def test_tanh_is_odd_and_bounded_and_has_a_slope_at_zero(device):
    x = torch.tensor([0, 1e-30, 1e-4, 0.5, 9, 50, 1e30, math.inf]).repeat(COUNT // 8)
    value, mirrored, slope = lanewise(
        lambda x: [lanes.tanh(x), lanes.tanh(-x), *lanes.gradients([(lanes.tanh(x), 1.0)], [x])], [x], device
    )
    assert (value[0], slope[0], value.max()) == (0, 1, 1) and torch.equal(mirrored, -value)
    assert_close([value, slope], [x.tanh(), 1 - x.tanh() ** 2], rtol=0, atol=2e-6)


def test_the_normalised_cross_product_and_its_gradient(device):
    def with_gradients(*parts):
        unit = lanes.normalised(lanes.cross(parts[:3], parts[3:6]))
        return [*unit, *lanes.gradients([*zip(unit, parts[6:], strict=True)], parts[:6])]

    inputs = [uniform(-2, 2, seed) for seed in range(9)]
    a, b, pull = torch.stack(inputs).double().requires_grad_().split(3)
    unit = torch.nn.functional.normalize(torch.linalg.cross(a, b, dim=0), dim=0)
    wanted = torch.cat([unit, *torch.autograd.grad(unit, [a, b], pull)])
    assert_close(torch.stack(lanewise(with_gradients, inputs, device)), wanted.float(), rtol=1e-5, atol=1e-5)
    assert not torch.stack(lanewise(lambda x: lanes.normalised([x] * 3), [torch.zeros(COUNT)], device)).any()


def test_powers_roots_and_logarithms_hold_over_the_range_of_float32(device):
    x = uniform(-125, 125)
    y = x.exp2()
    actual = lanewise(lambda x, y: [lanes.exp2(x), lanes.rsqrt(y), lanes.log2(y)], [x, y], device)
    wanted = [x.double().exp2(), y.double().rsqrt(), y.double().log2()]
    assert_close(actual, wanted, rtol=2e-6, atol=0, check_dtype=False)


def test_powers_beyond_that_range_are_tiny_or_huge(device):
    x = torch.tensor([127, 129, 300, 3e9, 1e30, math.inf, 128, 1000]).repeat(COUNT // 8)
    huge, tiny, one, zero = lanewise(
        lambda x: [f(v) for f in (lanes.exp2, lanes.sigmoid) for v in (x, -x)], [x], device
    )
    assert (huge > 1e37).all() and (tiny >= 0).all() and (tiny < 1e-37).all()
    assert_close([one, zero], [torch.ones(COUNT), torch.zeros(COUNT)])


def test_nan_and_infinity_are_seen_and_a_clamp_removes_them(device):
    def examine(x):
        masks = lanes.all_finite([x, x + 1.0]), lanes.any_nan([x, -x]), x < 2.0, x >= 2.0
        return [lanes.clamp(x, -2.0, 3.0), *(where(mask, 1, 0) for mask in masks)]

    x = torch.tensor([math.nan, math.inf, -math.inf, 1.0]).repeat(COUNT // 4)
    actual = [result[:4].tolist() for result in lanewise(examine, [x], device)]
    assert actual == [[-2, 3, -2, 1], [0, 0, 0, 1], [1, 0, 0, 0], [0, 0, 1, 1], [0, 1, 0, 0]]


def test_integers_and_masks(device):
    def shared(a, b):
        return [a + b, a - b, a * b, a // 7, a % 7, a & b, a | b, a ^ b, a << 3, a >> 2, 1 << b, -a]

    def masks(a, b):
        return [a < b, a <= b, a > b, a >= b, (a < b) & (b > 9), (a < b) | (b > 9), ~(a < b)]

    def words(a, b):
        others = [lanes.minimum(a, b), lanes.maximum(a, b), lanes.to_int(a * -0.75), (-1 - a) >> 28]
        return [*shared(a, b), *others, *(where(mask, 1, 0) for mask in [*masks(a, b), lanes.equal(a, b)])]

    a, b = uniform(0, 20).int(), uniform(0, 20, seed=1).int()
    others = [a.minimum(b), a.maximum(b), (a * -0.75).int(), torch.full_like(a, 15)]
    assert_close(lanewise(words, [a, b], device), [*shared(a, b), *others, *masks(a, b), a == b], check_dtype=False)


def test_words_that_look_across_lanes(device):
    width, x = lanes.target_for(device).width, torch.arange(COUNT).float()
    index, found = lanewise(
        lambda x: [lanes.lane_index(), lanes.spread(where(lanes.any_lane(x > COUNT - 2), 1, 0))], [x], device
    )
    assert index.tolist() == (x % width).tolist()
    assert found.tolist() == (x >= COUNT - width).tolist()


def test_noise_is_a_hash_of_the_key_and_the_index(device):
    def mixed(bits):
        for _ in range(2):
            bits = (bits ^ bits >> 16) * 0x45D9F3B % 2**32
        return bits ^ bits >> 16

    key, index = 2**31 - 5, torch.arange(COUNT)
    seed = (mixed(index) + key) % 2**32
    u, v = (((mixed(seed ^ half << 28) >> 9).double() + 0.5) / 2**23 for half in range(2))
    wanted = [(-2 * u.log()).sqrt() * part(math.tau * v) for part in (torch.cos, torch.sin)]
    actual = lanewise(lambda index: normal(key, index, 2), [index.int()], device)
    assert_close(actual, wanted, rtol=0, atol=2e-5, check_dtype=False)
