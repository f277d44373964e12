"""Bilinear resampling of an 8-bit image through a coarse grid."""

import numba
import numpy as np
from numpy.typing import NDArray

_BITS = 11  # of a fixed-point weight: two weights and a byte fit in 32 bits
_ONE = 1 << _BITS


@numba.njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def remap(source: NDArray[np.uint8], warp: NDArray[np.float32], width: int, height: int) -> NDArray[np.uint8]:
    """Resample `source` [h, w, C] to [height, width, C], repeating its border outwards.

    The nodes of `warp` [N, N, 2] span the result evenly, from edge to edge. Each holds the place (x, y) that it
    shows, in fractions of the source's width and height.
    """
    source_height, source_width, channels = source.shape
    last_x, last_y = source_width - 1, source_height - 1
    cells = len(warp) - 1
    result = np.empty((height, width, channels), np.uint8)
    for row in range(height):
        v = (row + 0.5) * cells / height
        nodes = warp[int(v)] + (v - int(v)) * (warp[int(v) + 1] - warp[int(v)])
        node_xs, node_ys = nodes[:, 0] * source_width - 0.5, nodes[:, 1] * source_height - 0.5
        for column in range(width):
            u = (column + 0.5) * (cells / width)
            cell = int(u)
            x = node_xs[cell] + (u - cell) * (node_xs[cell + 1] - node_xs[cell])
            y = node_ys[cell] + (u - cell) * (node_ys[cell + 1] - node_ys[cell])
            fixed_x, fixed_y = int(min(max(x, 0), last_x) * _ONE + 0.5), int(min(max(y, 0), last_y) * _ONE + 0.5)
            across, down = fixed_x & (_ONE - 1), fixed_y & (_ONE - 1)
            # Unsigned indices spare Numba its test for negative ones, which is most of the work here.
            left, right = np.uint64(fixed_x >> _BITS), np.uint64(min((fixed_x >> _BITS) + 1, last_x))
            top, bottom = np.uint64(fixed_y >> _BITS), np.uint64(min((fixed_y >> _BITS) + 1, last_y))
            for channel in range(channels):
                upper = source[top, left, channel] * (_ONE - across) + source[top, right, channel] * across
                lower = source[bottom, left, channel] * (_ONE - across) + source[bottom, right, channel] * across
                result[row, column, channel] = (upper * (_ONE - down) + lower * down + _ONE**2 // 2) >> 2 * _BITS
    return result
