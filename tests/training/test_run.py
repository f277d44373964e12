import json
import shutil
import signal

import pytest

import impasto
from impasto import ImpastoError
from impasto.training.run import Run
from tests.capture.builders import write_photo
from tests.runs import SETTINGS, contents, write_capture


@pytest.fixture
def capture(tmp_path):
    return impasto.load_capture(write_capture(tmp_path / "capture"))


@pytest.fixture
def run(capture, tmp_path):
    """Stopped by Ctrl-C after one step."""

    def stop(progress):
        if progress.step:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        start(capture, tmp_path / "run", on_progress=stop)
    return tmp_path / "run"


def start(capture, run, **choices):
    return impasto.train(capture, method="mcmc", device="cpu", settings=SETTINGS, run=run, **choices)


def test_a_run_is_replaced_only_when_asked(capture, run):
    for _ in "stopped", "finished":
        before = contents(run)
        with pytest.raises(ImpastoError, match=r"(?s)already holds a run.*--overwrite"):
            start(capture, run, seed=1)
        assert contents(run) == before
        impasto.train(capture, run=run, resume=True)
    assert contents(run) == before
    start(capture, run, seed=1, overwrite=True)
    assert contents(run)[run / "model.safetensors"] != before[run / "model.safetensors"]


def test_a_bad_photo_costs_no_model_and_the_run_goes_on_once_it_is_replaced(capture, tmp_path):
    run, photo = tmp_path / "run", capture.train[0].photo.path
    start(capture, run)
    model, whole = (run / "model.safetensors").read_bytes(), photo.read_bytes()
    photo.write_bytes(whole[:100])
    with pytest.raises(ImpastoError, match=photo.name):
        start(capture, run, overwrite=True)
    assert (run / "replaced-model.safetensors").read_bytes() == model

    photo.write_bytes(whole)
    start(capture, run, resume=True)
    assert {path.name for path in contents(run)} == {"run.json", "model.safetensors"}


@pytest.mark.parametrize("resume", [False, True])
def test_a_model_with_no_record_is_kept_too(capture, tmp_path, resume):
    (tmp_path / "model.safetensors").write_text("precious")
    with pytest.raises(ImpastoError, match="would be replaced"):
        start(capture, tmp_path, resume=resume)
    assert (tmp_path / "model.safetensors").read_text() == "precious"


def test_overwriting_spares_other_files_and_a_refusal_spares_all(capture, run):
    (run / "notes.txt").write_text("mine")
    before = contents(run)
    with pytest.raises(ImpastoError, match="no method"):
        impasto.train(capture, method="none", run=run, overwrite=True)
    assert contents(run) == before
    start(capture, run, overwrite=True)
    assert {path.name for path in contents(run)} == {"notes.txt", "run.json", "model.safetensors"}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 5}, "seed 0"),
        ({"method": "3dgs"}, "--method mcmc"),
        ({"texture": "neural"}, "--texture none"),
        ({"steps": 99}, "steps 30"),
        ({"paper": True}, "paper False"),
    ],
)
def test_resuming_refuses_other_choices(capture, run, change, named):
    with pytest.raises(ImpastoError, match=f"started with {named}"):
        impasto.train(capture, run=run, resume=True, **change)


def test_the_capture_may_move_but_not_change(capture, run, tmp_path):
    moved = shutil.move(capture.path, tmp_path / "moved")
    with pytest.raises(ImpastoError, match="--downscale"):
        impasto.train(impasto.load_capture(moved, downscale=2), run=run, resume=True)
    impasto.train(impasto.load_capture(moved), run=run, resume=True)
    write_photo(moved / "images" / "05.png")
    with pytest.raises(ImpastoError, match=r"differs in 1 of its views, such as images/05\.png"):
        impasto.train(impasto.load_capture(moved), run=run, resume=True)


def test_a_damaged_checkpoint_is_named_and_its_remedy_works(capture, run):
    checkpoint = run / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    with pytest.raises(ImpastoError, match=r"(?s)checkpoint\.safetensors is damaged.*Delete it"):
        impasto.train(capture, run=run, resume=True)
    checkpoint.unlink()
    impasto.train(capture, run=run, resume=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer impasto"),
        ({"other": 1}, "damaged"),
        ({"settings": None}, "damaged"),
        ({"capture": 3}, "damaged"),
    ],
)
def test_a_record_that_cannot_be_used_is_named(capture, run, change, message):
    record = run / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(ImpastoError, match=rf"run\.json.*{message}"):
        impasto.train(capture, run=run, resume=True)


def test_two_runs_cannot_share_a_folder(capture, run):
    with Run(run).locked(), pytest.raises(ImpastoError, match="Another process"):
        start(capture, run, overwrite=True)


def test_a_capture_is_never_written_to(capture):
    before = contents(capture.path)
    with pytest.raises(ImpastoError, match="inside the capture"):
        start(capture, capture.path / "run")
    assert contents(capture.path) == before
