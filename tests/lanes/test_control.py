"""Loops, branches and the storage of a task."""

import pytest
import torch

from impasto.lanes import (
    Program,
    Scratch,
    Variable,
    any_lane,
    equal,
    interleaved,
    loop,
    set_bits,
    set_bits_in_pairs,
    span,
    spread,
    when,
    where,
)
from tests.lanes.harness import COUNT, lanewise, uniform


def test_nested_loops_and_branches(device):
    @Program
    def sum_of_even_products(task, result):
        total = Variable(0)
        for i in span(1, task):
            for j in span(0, i):
                with when(equal(i * j % 2, 0)):
                    total.value += i * j
        result[task] = total.value

    result = torch.full((7,), -1, device=device)
    sum_of_even_products(7, result)
    assert result.tolist() == [sum(i * j for i in range(n) for j in range(i) if i * j % 2 == 0) for n in range(7)]


def test_a_loop_goes_on_while_any_lane_has_work(device):
    def count_bits(x):
        rest, count = Variable(x), Variable(spread(0))
        with loop(lambda: any_lane(rest.value > 0)):
            count.value += where(rest.value > 0, 1, 0)
            rest.value >>= 1
        return [count.value]

    x = torch.arange(COUNT).int() ** 2
    assert lanewise(count_bits, [x], device)[0].tolist() == [number.bit_length() for number in x.tolist()]


def test_a_value_that_was_read_outlives_a_write(device):
    def swap_thrice(x, y):
        a, b = Variable(x), Variable(y)
        for _ in span(0, 3):
            a.value, b.value = b.value, a.value
        return [a.value, b.value]

    x, y = uniform(0, 1), uniform(2, 3)
    torch.testing.assert_close(lanewise(swap_thrice, [x, y], device), [y, x])


def test_what_a_branch_computed_is_not_reused_after_it(device):
    def square(x):
        last = Variable(x)
        with when(any_lane(x < 0.0)):
            last.value = x * x
        return [last.value, x * x]

    x = uniform(1, 2)
    torch.testing.assert_close(lanewise(square, [x], device), [x, x * x])


@pytest.mark.parametrize(("count", "masks"), [(1, [[], [0]]), (64, [[], [0, 5, 31, 32, 62], [1, 63]])], ids=["1", "64"])
def test_set_bits_come_lowest_first(count, masks, device):
    @Program
    def list_bits(task, masks, result):
        at = Variable(8 * task)
        for bit in set_bits(masks[task], count):
            result[at.value] = bit
            at.value += 1

    packed = torch.tensor([sum(1 << bit for bit in bits) for bits in masks], dtype=torch.uint64).view(torch.int64)
    result = torch.full((len(masks), 8), -1, device=device)
    list_bits(len(masks), packed.to(device), result)
    assert [row[row >= 0].tolist() for row in result] == masks


@pytest.mark.parametrize("length", [1, 3])
def test_scratch_arrays_are_indexed_in_the_kernel(length, device):
    def multiples(x):
        cells = Scratch(length)
        for index in span(0, length):
            cells[index] = x * (index + 2)
        return [cells[index] for index in range(length)]

    x = uniform(1, 2)
    torch.testing.assert_close(lanewise(multiples, [x], device), [x * (index + 2) for index in range(length)])


@pytest.mark.parametrize(("count", "masks"), [(1, [[], [0]]), (64, [[], [7], [1, 62], [0, 5, 31]])], ids=["1", "64"])
def test_interleaved_pairs_of_bits_each_get_their_own_result(count, masks, device):
    @Program
    def scale_bits(task, packed, result):
        def visit(bit):
            result[task * count + bit] += 1
            return bit * (task + 1)  # the factor is traced once, in the first of a pair

        for bits in set_bits_in_pairs(packed[task], count):
            for bit, scaled in zip(bits, interleaved(visit, bits), strict=True):
                result[task * count + bit] += scaled

    packed = torch.tensor([sum(1 << bit for bit in bits) for bits in masks], device=device)
    result = torch.zeros(len(masks), count, dtype=torch.int64, device=device)
    scale_bits(len(masks), packed, result)
    wanted = [[(1 + bit * (task + 1)) * (bit in bits) for bit in range(count)] for task, bits in enumerate(masks)]
    assert result.tolist() == wanted
