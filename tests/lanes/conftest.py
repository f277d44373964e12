"""The words of the language are tested on each target, and on a processor without AVX-512."""

from collections.abc import Iterator

import pytest

from tests.lanes.hosts import with_avx2_only


@pytest.fixture(params=["cpu", "avx2", "gpu"])
def target_name(request: pytest.FixtureRequest) -> Iterator[str]:
    if request.param == "avx2":
        with with_avx2_only():
            yield "cpu"
    else:
        yield request.param
