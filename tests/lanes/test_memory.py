"""Reading and writing tensors."""

import pytest
import torch

from impasto.lanes import Program, TileProgram, lane_count, lane_index, row_size, target_for
from tests.lanes.harness import COUNT, lanewise, tasks_on, whole_numbers


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.int64], ids=str)
def test_single_elements(dtype, device):
    @Program
    def reverse(task, source, result):
        source.prefetch(task)
        result[4 - task] = source[task] + 1

    source = (torch.arange(5, device=device) - 2).to(dtype) * (2**40 if dtype == torch.int64 else 1)
    result = torch.zeros_like(source)
    reverse(5, source, result)
    assert torch.equal(result, source.flip(0) + 1)


def test_bytes_are_read_as_floats(device):
    source = (torch.arange(COUNT) * 4).byte()
    assert torch.equal(lanewise(lambda x: [x], [source], device)[0], source.float())


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32], ids=str)
def test_gather_and_masked_scatter(dtype, device):
    @Program
    def copy_positive(task, order, source, result):
        at = order.load(task * lane_count())
        result.scatter(at, source[at], source[at] > 0)

    order = torch.randperm(COUNT, generator=torch.Generator().manual_seed(0)).int().to(device)
    source = whole_numbers(COUNT, device=device).to(dtype)
    result = torch.full_like(source, -1)
    copy_positive(tasks_on(device), order, source, result)
    assert torch.equal(result, source.where(source > 0, -1))


def test_a_tile_is_runs_a_stride_apart(device):
    width, height = target_for(device).tile

    @TileProgram
    def copy_tile(task, source, result):
        result.store(3, source.load(1, width, 21) + lane_index(), width, 19)

    source, result = whole_numbers(height, 21, device=device), torch.zeros(height, 19, device=device)
    wanted = result.clone()
    wanted[:, 3 : 3 + width] = source[:, 1 : 1 + width] + torch.arange(width * height, device=device).view(height, -1)
    copy_tile(1, source, result)
    assert torch.equal(result, wanted)


@pytest.mark.parametrize("count", [1, 16, 35])
def test_rows(count, device):
    @Program
    def reverse_columns(task, source, result):
        first = task * lane_count()
        columns = zip(source.load_rows(first, count), source.get_row(task, count), strict=True)
        result.store_rows(first, [own + 1000 * shared for own, shared in columns][::-1])

    source = whole_numbers(COUNT, row_size(count), device=device)
    result, shared = torch.ones_like(source), source[torch.arange(COUNT) // target_for(device).width]
    reverse_columns(tasks_on(device), source, result)
    assert torch.equal(result[:, :count], (source + 1000 * shared)[:, :count].flip(1))
    assert not result[:, count:].any()


@pytest.mark.parametrize("count", [1, 16, 19])
def test_each_lane_may_name_its_own_row(count, device):
    @Program
    def move(task, sources, places, table, result):
        at = task * lane_count()
        result.store_rows(places.load(at), table.load_rows(sources.load(at), count)[::-1])

    generator = torch.Generator().manual_seed(0)
    sources, places = torch.randint(9, [COUNT], generator=generator), torch.randperm(2 * COUNT, generator=generator)
    table, result = (
        whole_numbers(9, row_size(count), device=device),
        torch.ones(2 * COUNT, row_size(count), device=device),
    )
    move(tasks_on(device), sources.int().to(device), places.int().to(device), table, result)
    assert torch.equal(result[places[:COUNT], :count], table[sources, :count].flip(1))
    assert result[places[COUNT:]].eq(1).all()


@pytest.mark.parametrize("count", [1, 16, 19])
def test_lanes_that_share_a_row_all_add_to_it(count, device):
    @Program
    def add(task, places, source, rows):
        rows.add_rows(places.load(0), [source.load(column * lane_count()) for column in range(count)])

    width = target_for(device).width
    places = torch.randint(5, [width], generator=torch.Generator().manual_seed(0)).int().to(device)
    source, rows = whole_numbers(count, width, device=device), whole_numbers(6, row_size(count), device=device)
    wanted = rows.clone()
    wanted[:, :count].index_add_(0, places, source.T)
    add(1, places, source, rows)
    assert torch.equal(rows, wanted)


@pytest.mark.parametrize("count", [1, 9, 35])
def test_sums_over_a_tile_are_added_to_a_row(count, device):
    @TileProgram
    def sum_columns(task, source, rows):
        rows.add_sums(1, [source.load(column * lane_count()) for column in range(count)])

    source = whole_numbers(count, sum_columns.width(target_for(device)), device=device)
    rows = whole_numbers(3, row_size(count), device=device)
    wanted = rows.clone()
    wanted[1, :count] += source.sum(dim=1)
    sum_columns(1, source, rows)
    assert torch.equal(rows, wanted)
