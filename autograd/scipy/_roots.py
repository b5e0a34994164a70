"""From where a solver stopped to a root that has derivatives, or to the reason why it has none."""

import itertools
from typing import Any

import numpy as np
import scipy.sparse

from ..core import Function, Value
from ..ops.operands import as_floats, value_of
from ..transforms.derivatives import vjp
from ..transforms.implicit import Solution
from ..transforms.jacobians import jacobian
from ..transforms.recorder import record
from ._plain import on_values, refuse

MOST_COUPLED = 5000  # unknowns; their Jacobian is a dense matrix
_NEWTON_STEPS = 4
_NOT_SIMPLE = (
    "it is no simple solution. That is so where there is none, at a double root, a jump or a kink, "
    "and in a flat valley, where a small penalty on the unknowns would single one point out"
)


class Tangent:
    """The equation `f(x) = 0` near the vector `x`: its record, and the inverse of its Jacobian."""

    def __init__(self, name: str, f: Function, x: Value) -> None:
        self.name, self.f, self.x = name, f, x
        residual, self._recipe, self._parameters = record(f, x)
        if residual.size != x.size:
            refuse(name, f"it needs an equation for each of {x.size} unknowns, not {residual.size}")
        with on_values(), np.errstate(all="ignore"):
            self.inverse = self._inverted(*map(value_of, self._parameters))
            self.step = self.inverse @ value_of(residual)  # Newton's
        if not np.isfinite(self.step).all():
            refuse(name, _NOT_SIMPLE)

    def _inverted(self, *parameters: Value) -> Any:
        def equation(x: Value) -> Value:
            return self._recipe(x, *parameters)[0]

        # Many equations are separate, as `newton` wants them. Then the Jacobian is its diagonal.
        pullback = vjp(equation, self.x)[1]
        weights = np.random.default_rng(0).uniform(1, 2, self.x.size)
        (diagonal,), (weighted,) = pullback(np.ones(self.x.size)), pullback(weights)
        if np.allclose(weighted, weights * diagonal, rtol=1e-12, atol=0):
            return scipy.sparse.diags_array(1 / diagonal)
        if self.x.size > MOST_COUPLED:
            raise ValueError(
                f"{self.name} is differentiated for at most {MOST_COUPLED} coupled unknowns, not "
                f"{self.x.size}. Write Newton's steps out, with sparse.linalg.spsolve."
            )
        slopes = jacobian(equation)(self.x)
        try:
            inverse = np.linalg.inv(slopes)
        except np.linalg.LinAlgError:
            refuse(self.name, _NOT_SIMPLE)
        if not np.sum(abs(inverse * slopes.T)) < 1e13:  # a condition number that no unit changes
            refuse(self.name, _NOT_SIMPLE)
        return inverse

    def leads_back(self) -> bool:
        """Near a simple root, Newton's step returns to it from either side.

        How near that must be depends on the units, and on the noise in `f`. So we try several.
        """
        x = self.x
        direction = np.random.default_rng(0).uniform(0.5, 1, x.size)
        has_returned = np.zeros(x.size, bool)
        for distance, least in itertools.product([1e-6, 1e-3, 1e-9], [0, abs(x).max(), 1]):
            shift = distance * (abs(x) + least) * direction
            with on_values(), np.errstate(all="ignore"):
                misses = [s - self.inverse @ value_of(self.f(x + s)) for s in (shift, -shift)]
            has_returned |= np.abs(misses).max(0) < 0.05 * shift
            if has_returned.all():
                return True
        return False

    def curves_upward(self) -> bool:
        """Where `f` is a gradient: is this a minimum?"""
        if scipy.sparse.issparse(self.inverse):
            return bool(np.all(self.inverse.diagonal() > 0))
        return bool(scipy.linalg.lapack.dpotrf(self.inverse)[1] == 0)  # it has a Cholesky factor

    def root(self) -> Value:
        """`x` as a tensor."""
        recipe, inverse = self._recipe, self.inverse  # the graph keeps these, and not `f`

        def divide(rows: Value, transposed: bool) -> Value:
            return rows @ (inverse if transposed else inverse.T)

        solution = Solution(self.name, self.x, lambda *point: recipe(*point)[0], divide)
        return solution(*self._parameters)[0]


def at_root(name: str, f: Function, found: Value, has_converged: bool) -> Tangent:
    """The tangent at the simple root of `f` that the solver was near when it stopped at `found`.

    A few of Newton's steps go the rest of the way, so a loose tolerance spoils no derivative.
    """

    def real(x: Value) -> Value:
        if np.iscomplexobj(x):
            refuse(name, "it is complex. Solve for the real and imaginary parts as two unknowns")
        return np.ravel(x)

    def equation(x: Value) -> Value:
        return real(as_floats(f(x.reshape(np.shape(found)).copy()[()])))

    x = start = np.array(real(found), float)
    reach = 1e-2 * (1 + abs(start)) if has_converged else 1e-5 * abs(start).max() + 1e-9
    for _ in range(_NEWTON_STEPS):
        tangent = Tangent(name, equation, x)
        x = x - tangent.step
        if not np.all(abs(x - start) <= reach):
            refuse(
                name,
                "the solver stopped short of a solution, or at a jump or a kink. Tighten its "
                "tolerance, allow it more steps, or start nearer",
            )
        if np.all(abs(tangent.step) <= 1e-11 * abs(x) + 1e-13 * abs(x).max()):
            break
    if not tangent.leads_back():
        refuse(name, _NOT_SIMPLE)
    return tangent
