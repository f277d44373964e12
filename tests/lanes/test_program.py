"""Calling a program: arguments, choices, and mistakes."""

from typing import Any, NamedTuple

import pytest
import torch

from impasto.errors import ImpastoError
from impasto.lanes import Program, Variable, lane_index, target_for


class Line(NamedTuple):
    slope: Any
    offsets: Any


def test_numbers_are_arguments_and_only_choices_are_traced_again(device):
    traced = []

    @Program
    def evaluate(task, line, floats, integers, *, sign):
        traced.append(sign)
        floats[task] = sign * line.slope * task
        integers[task] = line.offsets[0] + line.offsets[1]

    floats, integers = torch.zeros(3, device=device), torch.zeros(3, dtype=torch.int64, device=device)
    for slope, offset, sign in [(0.5, 1, 1), (1.0, 16, 1), (-2.0, 2**40, 1), (0.25, -3, -1)]:
        evaluate(3, Line(slope, (offset, 2**31 - 1)), floats, integers, sign=sign)
        assert floats.tolist() == [sign * slope * task for task in range(3)]
        assert integers.tolist() == [offset + 2**31 - 1] * 3
    assert traced == [1, -1]


@pytest.mark.parametrize("tasks", [0, 1, 1031])
def test_each_task_runs_once(tasks):
    @Program
    def count(task, counts):
        counts[task] += 1

    counts = torch.zeros(1100, dtype=torch.int32)
    count(tasks, counts)
    assert counts.tolist() == [1] * tasks + [0] * (1100 - tasks)


def test_a_kernel_leaves_denormals_on_for_its_caller():
    @Program
    def fill(task, result):
        result[task] = 1.0

    fill(1, torch.zeros(1))
    assert torch.tensor(1e-30) * 1e-10 > 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda task, data: bool(task > 0), r"use where\(\)"),
        (lambda task, data: data[task * 0.5], "expected int, got float"),
        (lambda task, data: setattr(Variable(0), "value", lane_index()), "cannot take a wide value"),
    ],
    ids=["if", "float index", "wide into uniform"],
)
def test_mistakes_in_a_program_are_named(mistake, message):
    with pytest.raises(TypeError, match=message):
        Program(mistake)(1, torch.zeros(1))


def test_strided_tensors_are_refused():
    with pytest.raises(ValueError, match="contiguous"):
        Program(lambda task, data: None)(1, torch.zeros(4)[::2])


def test_a_device_without_kernels_is_refused():
    with pytest.raises(ImpastoError, match="Use 'cpu' or 'cuda'"):
        target_for(torch.device("meta"))
