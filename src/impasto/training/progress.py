"""What a training run tells those who watch it."""

import time

from impasto.model import Model
from impasto.training.trainer import Trainer

_SECONDS_TO_JUDGE_PACE = 1.0


class Progress:
    """A live view of a run, to be read inside the callback. Nothing is computed unless it is asked for."""

    def __init__(self, trainer: Trainer) -> None:
        self.recipe = trainer.recipe
        self.first_step = trainer.step  # above 0 in a run that was resumed
        self._trainer = trainer
        self._clock_started = time.monotonic()

    def note_step(self) -> None:
        if self.step == self.first_step + 1:  # it loaded the kernels, so it says nothing of the pace
            self._clock_started = time.monotonic()

    @property
    def step(self) -> int:
        """How many steps are done."""
        return self._trainer.step

    @property
    def model(self) -> Model:
        return self._trainer.model

    @property
    def loss(self) -> float | None:
        """Of the latest step, if one has been taken."""
        return self._trainer.loss() if self.step > self.first_step else None

    @property
    def share_done(self) -> float:
        """Of the work, which is not spread evenly over the steps."""
        return self.recipe.share_done(self.step)

    @property
    def seconds_left(self) -> float | None:
        """None until there is enough to go on."""
        seconds = time.monotonic() - self._clock_started
        if self.step <= self.first_step + 1 or seconds < _SECONDS_TO_JUDGE_PACE:
            return None
        return seconds * (1 - self.share_done) / (self.share_done - self.recipe.share_done(self.first_step + 1))
