"""Where a run is. All that is random follows from the seed and the step, so there is no generator to save."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray


@dataclass(frozen=True)
class Clock:
    step: int  # steps done
    steps: int
    views: int  # in an epoch
    seed: int
    begin: float = 0.0  # the point of the schedule at which the run starts

    @property
    def progress(self) -> float:
        return self.begin + (1 - self.begin) * self.step / self.steps

    def steps_until(self, progress: float) -> float:
        return (progress - self.begin) / (1 - self.begin) * self.steps - self.step

    @property
    def is_between_epochs(self) -> bool:
        return self.step % self.views == 0

    def view(self, ahead: int = 0) -> int:
        """The index of the next step's view, or of a later step's. Each epoch is a new shuffle."""
        epoch, place = divmod(self.step + ahead, self.views)
        return int(_shuffle(self.seed, epoch, self.views)[place])

    @property
    def key(self) -> int:
        """31 bits that differ for each seed and step."""
        return hash((self.seed, self.step)) % 2**31

    def generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.key)


@lru_cache(maxsize=4)
def _shuffle(seed: int, epoch: int, views: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(views)
