"""A table behaves as its fields would as plain tensors."""

import pytest
import torch
from torch import Tensor

from impasto.table import Layout, Table


def random_fields(count: int) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(0)
    return {name: torch.randn(count, size, generator=generator) for name, size in [("a", 3), ("none", 0), ("b", 2)]}


def assert_holds(table: Table, fields: dict[str, Tensor]) -> None:
    torch.testing.assert_close(table.to("cpu").fields(), fields, rtol=0, atol=0)


def test_a_layout_splits_and_joins_rows():
    layout = Layout.of(a=2, none=0, b=1)
    assert layout.size == 3
    assert layout.split([5, 6, 7]) == {"a": [5, 6], "none": [], "b": [7]}
    assert layout.join({"b": [7, 8], "unused": [9], "none": [4], "a": [5, 6]}) == [5, 6, 7]


@pytest.mark.parametrize("count", [0, 1, 16, 32, 33])
def test_fields_come_back_as_they_went_in(count):
    assert_holds(Table.of(random_fields(count)), random_fields(count))


def test_building_and_reading_are_differentiable():
    fields = {name: field.requires_grad_() for name, field in random_fields(37).items()}
    Table.of(fields)["b"].square().sum().backward()
    torch.testing.assert_close(fields["b"].grad, 2 * fields["b"])
    assert not fields["a"].grad.any()


def test_write_changes_only_the_given_rows_of_one_field():
    fields, rows = random_fields(37), torch.tensor([36, 0, 17])
    table, values = Table.of(fields), torch.arange(6.0).view(3, 2)
    table.write("b", rows, values)
    table.write("a", rows[:1], 9.0)
    fields["b"][rows], fields["a"][36] = values, 9.0
    assert_holds(table, fields)


@pytest.mark.parametrize("rows", [[], [36, 0, 0, 17], [-1, 5, -1], list(range(37)) * 2], ids=len)
def test_take_gathers_rows_and_gives_zeros_for_minus_one(rows, device):
    fields, rows = random_fields(37), torch.tensor(rows, dtype=torch.int64)
    taken = Table.of(fields).to(device).take(rows.to(device))
    wanted = {name: field[rows] * (rows >= 0)[:, None] for name, field in fields.items()}
    assert_holds(taken, wanted)
    assert torch.equal(taken.blocks.cpu(), Table.of(wanted).blocks), "the padding must be zeros too"


def test_zeros():
    table = Table.zeros(Layout.of(a=2), 33, torch.device("cpu"))
    assert_holds(table, {"a": torch.zeros(33, 2)})
