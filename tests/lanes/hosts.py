"""Compiling for other processors than this one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import pytest

from impasto.lanes import cpu


@contextmanager
def with_avx2_only() -> Iterator[None]:
    """Programs that are first called in this block get the code of a processor from before AVX-512."""
    if not {"+avx2", "+fma"} <= set(cpu.host().features.split(",")):
        pytest.skip("this processor has no AVX2")
    with mock.patch.object(cpu, "host", return_value=replace(cpu.host(), cpu="x86-64", features="+avx2,+fma")):
        yield
