"""Kernels on disk. Each call of `scaled` is a new program, as it would be in a new process."""

import errno
import logging
import os
from pathlib import Path

import pytest
import torch

from impasto.errors import ImpastoError
from tests.lanes.harness import COUNT, lanewise
from tests.lanes.hosts import with_avx2_only


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "impasto.compile")
    monkeypatch.setenv("IMPASTO_CACHE", str(tmp_path / "not yet" / "kernels"))
    return tmp_path / "not yet" / "kernels"


def scaled(factor: float, device: torch.device) -> float:
    return lanewise(lambda x: [x * factor], [torch.ones(COUNT)], device)[0][0].item()


def test_a_kernel_is_compiled_once_and_says_so(device, caplog):
    assert [scaled(2, device), scaled(2, device)] == [2, 2]
    assert caplog.messages == ["Compiling the kernel apply"]


def test_a_changed_program_never_gets_a_stale_binary(device, folder):
    factors = [2, 3, 2 + 2**-22, 2]
    assert [scaled(factor, device) for factor in factors] == factors
    assert len(list(folder.iterdir())) == 3


def test_processors_that_share_a_folder_get_their_own_code(folder):
    scaled(2, torch.device("cpu"))
    with with_avx2_only():
        scaled(2, torch.device("cpu"))
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:-90] + b"\xff" + data[-89:]],
    ids=["empty", "cut short", "one byte"],
)
def test_a_damaged_file_is_replaced(damage, device, folder):
    scaled(2, device)
    (path,) = folder.iterdir()
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    assert scaled(2, device) == 2
    assert path.read_bytes() == sound


def test_a_folder_that_cannot_be_made_is_named_with_the_fix(device, folder):
    folder.parent.write_text("a file in the way")
    with pytest.raises(ImpastoError, match=r"(?s)not yet.*Set IMPASTO_CACHE"):
        scaled(2, device)


def test_a_read_only_folder_serves_what_it_has(device, monkeypatch):
    def refuse(path, content):  # permissions would not stop root
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    scaled(2, device)
    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert scaled(2, device) == 2
    with pytest.raises(ImpastoError, match=r"(?s)Read-only file system.*Set IMPASTO_CACHE"):
        scaled(3, device)
