"""What a computer lacks for the GPU is named before Triton trips over it."""

import sys

import pytest

from impasto.errors import ImpastoError
from impasto.lanes.gpu import check_ready

pytest.importorskip("triton", reason="Triton exists only for Linux")


@pytest.fixture(autouse=True)
def ready(monkeypatch, tmp_path):
    (tmp_path / "Python.h").touch()
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(tmp_path))
    monkeypatch.setenv("CC", sys.executable)
    check_ready()


def test_without_triton(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(ImpastoError, match="need Triton"):
        check_ready()


def test_without_a_compiler(monkeypatch, tmp_path):
    monkeypatch.delenv("CC")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ImpastoError, match="apt install gcc"):
        check_ready()


def test_without_pythons_headers(tmp_path):
    (tmp_path / "Python.h").unlink()
    with pytest.raises(ImpastoError, match=r"Python\.h"):
        check_ready()
