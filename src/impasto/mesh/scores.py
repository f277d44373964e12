"""How near two surfaces are, from the distances between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Scores:
    """Distances are unsquared, and in the units that the protocol names. Shares run from 0 to 1."""

    chamfer: float  # the mean of accuracy and completeness
    accuracy: float  # the mean distance from the mesh to the reference
    completeness: float  # the mean distance from the reference to the mesh
    precision: float  # the share of the mesh within the threshold of the reference
    recall: float  # the share of the reference within the threshold of the mesh
    f_score: float  # the harmonic mean of precision and recall
    threshold: float
    protocol: str  # how the scores were made, in words

    @classmethod
    def of(
        cls, to_reference: NDArray[np.float64], to_mesh: NDArray[np.float64], threshold: float, protocol: str
    ) -> Self:
        """Infinite distances are dropped from the means, but count against the shares."""
        accuracy, completeness = (float(each[np.isfinite(each)].mean()) for each in (to_reference, to_mesh))
        precision, recall = (float((each <= threshold).mean()) for each in (to_reference, to_mesh))
        f_score = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        return cls(
            (accuracy + completeness) / 2, accuracy, completeness, precision, recall, f_score, threshold, protocol
        )
