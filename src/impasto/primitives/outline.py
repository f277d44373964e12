"""The outline r(theta) = |Σ_k c_k e^(i k theta)| of a Fourier surfel, in the form that is cheapest at a pixel.

r² is a real Fourier series, and so is even(cos theta) + sin theta odd(cos theta) for two polynomials. Horner's rule
on those takes half the multiplications that it does on the complex series, and no trigonometry.
"""

import math
from functools import reduce
from typing import NamedTuple, TypeAlias

from numpy.polynomial import Chebyshev, Polynomial

from impasto.lanes import Number, Value, dot, maximum, sqrt, total
from impasto.lanes.maths import polynomial

_SAMPLES = 32  # angles at which the longest radius is sought

Terms: TypeAlias = list[list[Value]]  # the real and imaginary parts of each c_k


def energy(terms: Terms) -> Value:
    """The area inside the outline over pi, by Parseval's theorem."""
    return total(dot(term, term) for term in terms)


class Outline(NamedTuple):
    """Coefficients, from the constant one up."""

    even: list[Value]
    odd: list[Value]

    @classmethod
    def of(cls, terms: Terms) -> "Outline":
        even: list[list[Value]] = [[] for _ in terms]
        odd: list[list[Value]] = [[] for _ in terms[1:]]
        even[0].append(energy(terms))
        for n in range(1, len(terms)):
            pairs = list(zip(terms[n:], terms, strict=False))
            by_cos = total(dot(high, low) for high, low in pairs)
            by_sin = total(high[0] * low[1] - high[1] * low[0] for high, low in pairs)
            # cos(n theta) = T_n(cos theta), and sin(n theta) = sin theta T_n'(cos theta) / n.
            wave = 2 * Chebyshev.basis(n).convert(kind=Polynomial)
            for shares, series, amount in ((even, wave, by_cos), (odd, wave.deriv() / n, by_sin)):
                for share, factor in zip(shares, series.coef.real.tolist(), strict=False):
                    share.append(factor * amount)
        return cls([total(shares) for shares in even], [total(shares) for shares in odd])

    @classmethod
    def split(cls, coefficients: list[Value]) -> "Outline":
        """The inverse of `[*even, *odd]`."""
        middle = (len(coefficients) + 1) // 2
        return cls(coefficients[:middle], coefficients[middle:])

    def squared(self, cos: Number, sin: Number) -> Value:
        even = polynomial(self.even, cos)
        return even + sin * polynomial(self.odd, cos) if self.odd else even

    def longest(self, terms: Terms) -> Value:
        """No less than any r. Between samples r² rises by at most step² / 8 times its greatest curvature."""
        step, weights = math.tau / _SAMPLES, [sqrt(dot(term, term)) for term in terms]
        samples = (self.squared(math.cos(step * index), math.sin(step * index)) for index in range(_SAMPLES))
        curvature = total(2 * (j - k) ** 2 * a * b for j, a in enumerate(weights) for k, b in enumerate(weights[:j]))
        return sqrt(reduce(maximum, samples) + step**2 / 8 * curvature)
