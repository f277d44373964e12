"""Adam's learning rate for each field, and how it falls over a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rates:
    means: float = 1.6e-4
    quats: float = 2e-3
    opacity_logits: float = 0.04
    sh_dc: float = 4e-3
    sh_rest: float = 6e-4
    means_decay: float = 0.02  # the means' rate falls log-linearly to this share
    final_share: float = 0.05  # the others fall to this share...
    decay_from: float = 0.65  # ...linearly, from this point of the run

    def at(self, progress: float) -> dict[str, float]:
        decayed = max(0.0, progress - self.decay_from) / max(1 - self.decay_from, 1e-9)
        rates = {name: rate * (1 + (self.final_share - 1) * decayed) for name, rate in vars(self).items()}
        return rates | {"means": self.means * self.means_decay**progress}


@dataclass(frozen=True)
class GaussianRates(Rates):
    log_scales: float = 0.01


@dataclass(frozen=True)
class FourierRates(Rates):
    log_radii: float = 8e-3
    log_aspects: float = 8e-3  # 0 gives the published shape, which cannot be thin
    log_sigmas: float = 2e-3
    terms: float = 1.2e-3
    amplitudes: float = 0.01
    phases: float = 0.02
