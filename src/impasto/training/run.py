"""A run's folder. Every file appears whole or not at all, and in an order that leaves a run that can resume."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from impasto.capture import Capture
from impasto.errors import ImpastoError
from impasto.formats import MODEL_NAME
from impasto.training.checkpoint import write_checkpoint
from impasto.training.record import Record
from impasto.training.trainer import Trainer


class Run:
    """It has started once it has a record, and has finished once it has a model."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = folder / "run.json"
        self.checkpoint = folder / "checkpoint.safetensors"
        self.model = folder / MODEL_NAME
        self.picture = folder / "comparison.png"
        self.replaced_model = folder / f"replaced-{MODEL_NAME}"  # kept until the run that overwrites it has its own
        self._results = (self.picture, self.checkpoint, self.model)

    @property
    def has_progress(self) -> bool:
        return self.checkpoint.exists() or self.model.exists()

    def read_record(self) -> Record | None:
        return Record.read(self.record) if self.record.is_file() else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system lets go of the lock when its holder dies."""
        if self.folder.exists() and not self.folder.is_dir():
            raise ImpastoError(f"{self.folder} is a file, but a run is a folder. Choose another name.")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise ImpastoError(
                f"Another process is training in {self.folder}. Wait for it, or choose another folder."
            ) from error
        with lock:
            yield

    def begin(self, record: Record, *, resume: bool, overwrite: bool) -> None:
        """With the lock held, make the folder that of the run in `record`."""
        if resume and (recorded := self.read_record()):
            if self.has_progress:  # otherwise there is nothing to be true to
                recorded.check_same(record)
                record = replace(record, origin=recorded.origin)
        elif overwrite:
            self.picture.unlink(missing_ok=True)
            self.checkpoint.unlink(missing_ok=True)
            if self.model.exists():
                self.model.replace(self.replaced_model)
        else:
            self.check_unused()
        for path in (self.record, *self._results):
            for abandoned in self.folder.glob(f".{path.name}.*.partial"):
                abandoned.unlink()
        if self.model.exists():
            self._tidy()
        else:
            record.write(self.record)

    def check_unused(self) -> None:
        if self.record.exists():
            raise ImpastoError(
                f"{self.folder} already holds a run.\n"
                "Carry on with --resume, replace it with --overwrite, or choose another folder."
            )
        for path in filter(Path.exists, self._results):
            raise ImpastoError(f"{path} would be replaced. Allow that with --overwrite, or choose another folder.")

    def save(self, trainer: Trainer) -> None:
        """A checkpoint, or after the last step the model."""
        if trainer.step == trainer.recipe.steps:
            trainer.model.save(self.model)
            self._tidy()
        else:
            write_checkpoint(trainer.state(), self.checkpoint)

    def _tidy(self) -> None:
        """Remove what a finished run has no use for."""
        self.checkpoint.unlink(missing_ok=True)
        self.replaced_model.unlink(missing_ok=True)


def check_outside(capture: Capture, output: Path) -> None:
    """Refuse to write into a capture, or among its photos, which may lie elsewhere."""
    folders = {capture.path if capture.path.is_dir() else capture.path.parent}
    folders |= {view.photo.path.parent for view in capture.views}
    if any(output.resolve().is_relative_to(folder.resolve()) for folder in folders):
        raise ImpastoError(f"{output} is inside the capture, which is never written to. Choose a folder outside it.")
