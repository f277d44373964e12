import json
import shlex
import shutil

import pytest
import torch

from impasto.cli import execute
from tests.runs import FLAGS, threads, write_capture


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    capture = str(write_capture(folder / "capture"))
    for run, flags in {"fourier": "", "mcmc": "--downscale 2 --test-every 6 --background red"}.items():
        assert execute(["train", capture, "-o", str(folder / run), "--method", run, *flags.split(), *FLAGS]) == 0
    return folder


@pytest.fixture
def impasto(_trained, tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds `capture` and the runs `fourier` and `mcmc`, and checks its status."""
    shutil.copytree(_trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        capsys.readouterr()
        assert execute([*shlex.split(line), *more]) == status
        return capsys.readouterr()

    with threads(torch.get_num_threads()):  # undoes --threads
        yield run


@pytest.fixture
def facts(impasto):
    """A command's result with --json, which must be all that is on stdout."""
    return lambda line, *more: json.loads(impasto(line, *more, "--json").out)
