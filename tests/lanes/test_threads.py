"""Every task runs exactly once, whoever asks and whenever."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from impasto.lanes import Program
from tests.runs import threads

TASKS = 300


@Program
def _visit(task, visits):
    visits[task] += 1


def visits_after(jobs: int, pause: float = 0.0) -> set[int]:
    visits = torch.zeros(TASKS, dtype=torch.int64)
    for _ in range(jobs):
        _visit(TASKS, visits)
        if pause:
            time.sleep(pause)
    return set(visits.tolist())


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_stream_of_short_jobs(count):
    with threads(count):
        assert visits_after(3000) == {3000}


def test_helpers_that_fell_asleep():
    with threads(3):
        assert visits_after(5, pause=0.02) == {5}


def test_several_callers_at_once():
    with threads(2), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(visits_after, [500] * 3)) == [{500}] * 3


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child():
    with threads(2):
        visits_after(1)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(visits_after, [10]) == {10}
