"""The derivatives of what a solver has found, from the equation that it satisfies.

If `E(x, p) = 0` defines `x`, then `M dx + (dE/dp) dp = 0`, where `M` is `dE/dx`. So the way back
divides the gradient of `x` by the transpose of `M`, and pulls the quotient back through `E` to the
parameters `p`. How the solver got there does not matter.
"""

from typing import Any

import numpy as np

from ..core import Function, Value
from ..ops.tracing import opaque
from ..ops.unused import dense
from .compound import Compound
from .derivatives import chosen, vjp
from .vmap import on_rows


class Solution(Compound):
    """The vector `x` at which `equation(x, *parameters)` is 0, as an operation on the parameters.

    `divide(rows, transposed)` solves with `M`, or its transpose, for each row of a plain matrix.
    Every order needs only that, and the equation at the values that `x` was found for.

    >>> from autograd.transforms.implicit import Solution
    >>> root = Solution("root", np.array([3.0]), lambda x, p: x * x - p, lambda rows, _: rows / 6)
    >>> ag.grad(lambda p: root(p)[0][0])(9.0) * 6
    np.float64(1.0)
    """

    pure = False  # it has one result, whatever a replay hands it
    is_smooth = True  # False where the equation hides a kink, which the second order would miss

    def __init__(self, name: str, x: Value, equation: Function, divide: Function) -> None:
        super().__init__(name)
        self.x, self.equation, self.divide = x, equation, divide

    def compute(self, *parameters: Value) -> list[Value]:
        return [self.x]

    def backward(self, gradients: Any, results: Any, operands: Any, wanted: Any) -> Any:
        (x,) = results
        (quotient,) = _Division(self, transposed=True)(dense(gradients[0])[None], x, *operands)
        return _pulled_back(lambda *p: self.equation(x, *p), -quotient[0], operands, wanted)


class _Division(Compound):
    """Some rows, divided by `M`. Its further operands are `x` and `p`, on which `M` depends."""

    def __init__(self, solution: Solution, transposed: bool) -> None:
        super().__init__(f"{solution.name}_division")
        self.solution, self.transposed = solution, transposed

    def compute(self, rows: Value, *point: Value) -> list[Value]:
        return [opaque(self.solution.divide, pure=True)(rows, self.transposed)]

    def backward(self, gradients: Any, results: Any, operands: Any, wanted: Any) -> Any:
        """For `u = M⁻¹ b` we have `du = M⁻¹ (db - dM u)`."""
        through_m = [i for i in wanted if i > 0]
        if through_m and not self.solution.is_smooth:
            raise ValueError(
                f"The result of {self.solution.name} has only first derivatives here, because the "
                "solution crosses a kink, as of abs or maximum. Smooth that, as with np.logaddexp."
            )
        (back,) = _Division(self.solution, not self.transposed)(dense(gradients[0]), *operands[1:])
        left, right = (results[0], back) if self.transposed else (back, results[0])

        def product(_rows: Value, x: Value, *p: Value) -> Value:
            """The sum of `left @ M @ right` over the rows."""
            times_m = vjp(lambda x: self.solution.equation(x, *p), x)[1]
            if len(left) == 1:  # as it mostly is
                return np.sum(times_m(left[0])[0] * right)
            return np.sum(on_rows(lambda row: times_m(row)[0], left) * right)

        return {0: back} | (_pulled_back(product, -1.0, operands, through_m) if through_m else {})

    def on_batch(self, batch: Any, rows: Value, *point: Value) -> list[Value]:
        """Each sample brings more rows."""
        if any(map(batch.maps, point)):
            raise NotImplementedError
        whole = batch.expose(rows)
        return [self(whole.reshape(-1, whole.shape[-1]), *point)[0].reshape(whole.shape)]


def _pulled_back(f: Function, g: Value, operands: Any, wanted: Any) -> dict[int, Value]:
    """The gradients of the wanted operands. A rule gives them without `vjp`'s conjugation."""
    of_wanted, values = chosen(f, wanted, tuple(operands), {})
    parts = vjp(of_wanted, *values)[1](g)
    return {i: part.conj() for i, part in zip(wanted, parts, strict=True)}
