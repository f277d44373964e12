"""Bilinear resampling of an image through a coarse grid. Pixels are four 8-bit channels packed in a uint32."""

import numba
import numpy as np
from numpy.typing import NDArray

_BITS = 8  # of a position's fraction, so that a channel times a weight fits in 16 bits
_ONE = 1 << _BITS
_ALTERNATE_CHANNELS = 0x00FF00FF
_HALVES = 0x00800080


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def remap(source: NDArray[np.uint32], warp: NDArray[np.float32], width: int, height: int) -> NDArray[np.uint32]:
    """Resample `source` [h, w] to [height, width], repeating its border outwards.

    The nodes of `warp` [N, N, 2] span the result evenly, from edge to edge. Each holds the place (x, y) that it
    shows, in fractions of the source's width and height.
    """
    source_height, source_width = source.shape
    cells = len(warp) - 1
    # Interpolating across once, here, leaves each row with loops that compile to vector instructions.
    xs, ys = _across(warp[..., 0], width, source_width), _across(warp[..., 1], width, source_height)

    result = np.empty((height, width), np.uint32)
    corners = np.empty((4, width), np.uint32)
    for row in range(height):
        place = (row + 0.5) * cells / height
        cell, fraction = int(place), np.float32(place % 1)
        x = _fixed_point(xs[cell], xs[cell + 1], fraction, source_width)
        y = _fixed_point(ys[cell], ys[cell + 1], fraction, source_height)
        for i in range(width):
            # Unsigned indices spare Numba its test for negative ones. Rounding up never passes the border.
            left, right = np.uint32(x[i] >> _BITS), np.uint32((x[i] + _ONE - 1) >> _BITS)
            top, bottom = np.uint32(y[i] >> _BITS), np.uint32((y[i] + _ONE - 1) >> _BITS)
            corners[0, i], corners[1, i] = source[top, left], source[top, right]
            corners[2, i], corners[3, i] = source[bottom, left], source[bottom, right]
        for i in range(width):
            upper = _mix(corners[0, i], corners[1, i], x[i] & (_ONE - 1))
            lower = _mix(corners[2, i], corners[3, i], x[i] & (_ONE - 1))
            result[row, i] = _mix(upper, lower, y[i] & (_ONE - 1))
    return result


@numba.njit  # type: ignore[untyped-decorator]
def _across(nodes: NDArray[np.float32], width: int, side: int) -> NDArray[np.float32]:
    """One coordinate of the warp [N, N], at every column [N, width], as an index along a side of the source."""
    result = np.empty((len(nodes), width), np.float32)
    for i in range(width):
        place = (i + 0.5) * (len(nodes) - 1) / width
        cell, fraction = int(place), place % 1
        for row in range(len(nodes)):
            result[row, i] = (nodes[row, cell] + fraction * (nodes[row, cell + 1] - nodes[row, cell])) * side - 0.5
    return result


@numba.njit  # type: ignore[untyped-decorator]
def _fixed_point(a: NDArray[np.float32], b: NDArray[np.float32], fraction: float, side: int) -> NDArray[np.int32]:
    """Coordinates a fraction of the way from `a` to `b`, kept within a side of the source."""
    result = np.empty(len(a), np.int32)
    for i in range(len(a)):
        coordinate = min(max(a[i] + fraction * (b[i] - a[i]), np.float32(0)), np.float32(side - 1))
        result[i] = np.int32(coordinate * np.float32(_ONE) + np.float32(0.5))
    return result


@numba.njit  # type: ignore[untyped-decorator]
def _mix(a: int, b: int, weight: int) -> np.uint32:
    """The pixel `weight / _ONE` of the way from `a` to `b`, computed two channels at a time."""
    even = (a & _ALTERNATE_CHANNELS) * (_ONE - weight) + (b & _ALTERNATE_CHANNELS) * weight + _HALVES
    odd = (a >> 8 & _ALTERNATE_CHANNELS) * (_ONE - weight) + (b >> 8 & _ALTERNATE_CHANNELS) * weight + _HALVES
    return np.uint32((even >> 8 & _ALTERNATE_CHANNELS) | (odd & _ALTERNATE_CHANNELS << 8))
