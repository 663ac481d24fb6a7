"""What jumps add to a curve's average slope: their sizes, times the density of u where they lie."""

import numpy as np

from plm.core.arrays import Floats
from plm.core.cells import Cells
from plm.inference.bands import Piece
from plm.terms.curve import Curve


def jump_pieces(
    j: int, curve: Curve, u: Floats, shares: Floats
) -> tuple[list[tuple[Piece, Floats]], float]:
    """Weights on term j's values and slopes along its grid, which cancel unless it jumps.

    A jump is the part of the rise over a step of the grid that the slopes at its ends leave out.
    Also returned is the variance that the sum has from not knowing the density.
    """
    (grid,), (values, slopes) = curve.grid, curve.tables[:, 0]
    steps, (distinct, codes) = np.diff(grid), np.unique(u, return_inverse=True)
    middles, mass = grid[:-1] + steps / 2, Cells(codes, len(distinct)).total(shares)
    # The density is the share of rows in a window about each step. Of order n^(4/5) rows suit that.
    below = mass.cumsum() - mass / 2
    sides = np.array([[-1.0], [1.0]])
    ends = np.interp(
        np.interp(middles, distinct, below) + sides / 2 / len(u) ** 0.2, below, distinct
    )
    near, far = np.sort(np.abs(ends - middles), axis=0)
    reach = np.maximum(near, far / 4)  # or it would close up at the ends
    windows = np.clip(middles + sides * reach, distinct[0], distinct[-1])
    lengths = windows[1] - windows[0]
    density = np.diff(np.interp(windows, distinct, below), axis=0)[0] / lengths

    heights = (np.diff(values) - steps * (slopes[:-1] + slopes[1:]) / 2) / lengths
    first, last = (np.bincount(distinct.searchsorted(e), heights, len(mass) + 1) for e in windows)
    own = (first - last).cumsum()[codes]  # what each row adds to the sum
    density, widths = np.pad(density, 1), np.pad(density * steps, 1)
    pieces = [
        (Piece(j, grid[None]), density[:-1] - density[1:]),
        (Piece(j, grid[None], 1), -(widths[:-1] + widths[1:]) / 2),
    ]
    return pieces, float(shares**2 @ (own - shares @ own) ** 2)
