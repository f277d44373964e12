"""Fixtures for every test."""

import os
import signal
from collections.abc import Iterator

# Before torch loads: its idle threads would spin on the cores that the kernels need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

import pytest
import torch

from impasto.lanes.target import GPU, on_cpu_tensors

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["cpu", "gpu"])
def target_name(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def device(target_name: str) -> Iterator[torch.device]:
    """Runs a test on each target. Without a GPU, its kernels run on CPU tensors in Triton's interpreter."""
    if target_name == "cpu":
        yield torch.device("cpu")
        return
    pytest.importorskip("triton", reason="Triton exists only for Linux")
    if torch.cuda.is_available():
        yield torch.device("cuda", torch.cuda.current_device())
    else:
        with on_cpu_tensors(GPU):
            yield torch.device("cpu")
