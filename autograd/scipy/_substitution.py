"""The linear algebra of an ODE's derivatives, on plain arrays: its Jacobians, and their solver.

On a grid, each entry of the state draws on a few neighbours only. We find out which, and then the
work grows with the number of entries, and not with its cube.
"""

import functools

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csgraph, csr_array

from ..core import Function, Value
from ._plain import refuse

_FEW = 24  # entries of the state; up to here, looking for zeros does not pay
_MOST_STATES = 10_000
_MOST_BYTES = 2e9  # in the factors


class Substitution:
    """Solves the linearised collocation equation. A step draws only on the end of the one before.

    With J[j] the slope's Jacobian at stage j, a step's own block is `1 - h integrals[i, j] J[j]`.
    `pullback` gives those Jacobians: it takes a seed for the slope at each stage of each step.
    """

    def __init__(self, name: str, pullback: Function, n: int, lengths: Value, integrals: Value):
        self.name, self.shape = name, (len(lengths), len(integrals), n)
        if n > _MOST_STATES:
            self._refuse(f"at most {_MOST_STATES:,} states, not {n:,}")
        count = len(lengths) * len(integrals)

        def sweep(seeds: Value) -> Value:
            return pullback(np.broadcast_to(seeds, (count, n)) * 1.0)[0]

        pattern = _sampled_pattern(sweep, count, n) if n > _FEW else np.ones((n, n), bool)
        while True:
            self._arrange(pattern)
            slopes = _by_colours(sweep, count, pattern)
            if pattern.all() or not (missed := _missed_columns(sweep, pattern, slopes)).any():
                break
            pattern[:, missed] = True
        if not np.isfinite(slopes).all():
            refuse(name, "the right-hand side has no finite slope at one of its states")
        identity = self._rows == self._columns
        self._solvers = [
            self._factored(identity - h * integrals[..., None] * of_step)
            for h, of_step in zip(lengths, slopes.reshape(*self.shape[:2], -1), strict=True)
        ]

    def _arrange(self, pattern: Value) -> None:
        """Order a step's unknowns so that its block has a narrow band."""
        steps, stages, n = self.shape
        self._order = csgraph.reverse_cuthill_mckee(csr_array(pattern))
        rows, columns = (np.argsort(self._order)[x] * stages for x in np.nonzero(pattern))
        stage = np.arange(stages)[:, None]
        self._rows, self._columns = (rows + stage)[:, None], columns + stage
        self._band = int(abs(rows - columns).max()) + stages - 1
        needed = 8 * steps * stages * n * min(stages * n, 3 * self._band + 1)
        if needed > _MOST_BYTES:
            self._refuse(
                f"what fits into {_MOST_BYTES / 1e9:.0f} GB, but {steps:,} steps of these {n:,} "
                f"states take {needed / 1e9:.1f}. A stiff problem takes fewer with method='BDF'"
            )

    def _refuse(self, limit: str) -> None:
        raise ValueError(f"{self.name} is differentiated for {limit}. Or step with ag.scan.")

    def _factored(self, values: Value) -> Function:
        """LAPACK's solver for the block with those values."""
        size, band = self.shape[1] * self.shape[2], self._band
        if size <= 3 * band:
            block = np.zeros((size, size), order="F")
            block[self._rows, self._columns] = values
            return functools.partial(lapack.dgetrs, *lapack.dgetrf(block, overwrite_a=True)[:2])
        diagonals = np.zeros((3 * band + 1, size), order="F")
        diagonals[2 * band + self._rows - self._columns, self._columns] = values
        factors, pivots, _ = lapack.dgbtrf(diagonals, band, band, overwrite_ab=True)
        return functools.partial(lapack.dgbtrs, factors, band, band, ipiv=pivots)

    def divide(self, rows: Value, transposed: bool) -> Value:
        """Each row has an entry for each step, stage and entry of the state, in that order."""
        x = rows.reshape(len(rows), *self.shape).transpose(1, 3, 2, 0)[:, self._order]
        x = x.astype(float, order="C")  # by step, entry of the state, stage, and row
        carried: Value = 0.0
        for k in reversed(range(len(x))) if transposed else range(len(x)):
            x[k, :, -1 if transposed else 0 :] += carried  # the end of a step starts the next one
            solved, _ = self._solvers[k](x[k].reshape(-1, len(rows)), trans=transposed)
            x[k] = solved.reshape(x.shape[1:])
            carried = x[k].sum(1, keepdims=True) if transposed else x[k, :, -1:]
        return x[:, np.argsort(self._order)].transpose(3, 0, 2, 1).reshape(rows.shape)


def _sampled_pattern(sweep: Function, count: int, n: int) -> Value:
    """Where the Jacobians are not 0. A sweep shows one row at each stage; we look at each often."""
    pattern = np.eye(n, dtype=bool)
    sweeps = 8 * n // count + 1
    for rows in np.random.default_rng(0).permutation(sweeps * count).reshape(sweeps, count) % n:
        stage, column = np.nonzero(sweep(rows[:, None] == np.arange(n)))
        pattern[rows[stage], column] = True
    return pattern


def _by_colours(sweep: Function, count: int, pattern: Value) -> Value:
    """Each Jacobian's entries. Rows that share no column have one colour, and take one sweep."""
    colours, taken = np.zeros(len(pattern), int), np.zeros_like(pattern)
    for row, columns in enumerate(pattern):
        colours[row] = np.argmin(taken[: colours.max() + 2, columns].any(1))
        taken[colours[row]] |= columns
    rows, columns = np.nonzero(pattern)
    slopes = np.empty((count, len(rows)))
    for colour in range(colours.max() + 1):
        has_it = colours[rows] == colour
        slopes[:, has_it] = sweep(colours == colour)[:, columns[has_it]]
    return slopes


def _missed_columns(sweep: Function, pattern: Value, slopes: Value) -> Value:
    """An entry may have been 0 wherever we looked. A sweep with random weights shows that."""
    weights = np.random.default_rng(0).uniform(1, 2, len(pattern))
    rows, columns = np.nonzero(pattern)
    adding = csr_array((weights[rows], (np.arange(len(rows)), columns)))
    return np.any(abs(slopes @ adding - sweep(weights)) > 1e-10 * (abs(slopes) @ adding), axis=0)
