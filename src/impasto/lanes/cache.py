"""Kernels on disk. A file is named after all that it depends on, so a stale one is never found."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from impasto.errors import ImpastoError
from impasto.files import replacing

_CHECKSUM_SIZE = hashlib.sha256().digest_size


def cached_binary(name: str, source: str, compile_: Callable[[], bytes]) -> bytes:
    """Machine code, compiled unless it was kept. A checksum leads the file: damaged code would crash the process."""
    path = _path(name, source, ".bin")
    kept = _read(path)
    checksum, code = kept[:_CHECKSUM_SIZE], kept[_CHECKSUM_SIZE:]
    if checksum != hashlib.sha256(code).digest():
        _announce(name)
        code = compile_()
        _write(path, hashlib.sha256(code).digest() + code)
    return code


def source_file(name: str, source: str) -> Path:
    """A Python file that holds exactly `source`."""
    path = _path(name, source, ".py")
    if _read(path) != source.encode():
        _announce(name)
        _write(path, source.encode())
    return path


def _path(name: str, source: str, suffix: str) -> Path:
    folder = Path(os.environ.get("IMPASTO_CACHE") or platformdirs.user_cache_dir("impasto"))
    return folder / f"{name}-{hashlib.sha256(source.encode()).hexdigest()[:24]}{suffix}"


def _announce(name: str) -> None:
    logging.getLogger("impasto.compile").info("Compiling the kernel %s", name)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    except OSError as error:
        raise ImpastoError(
            f"Cannot keep compiled kernels in {path.parent}: {error.strerror}.\n"
            "Set IMPASTO_CACHE to a folder that you can write to."
        ) from error
