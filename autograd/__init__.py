"""Reverse-mode automatic differentiation of plain NumPy code."""

from typing import TYPE_CHECKING

from . import habits, tensor
from .check.anomaly import AnomalyError, detect_anomaly
from .check.gradcheck import GradcheckError, GradcheckReport, gradcheck
from .compiler.cache import compile
from .compiler.program import TraceError
from .custom import primitive
from .mode import no_grad
from .notes import as_layer
from .tensor import Tensor
from .transforms.checkpoint import checkpoint
from .transforms.derivatives import (
    elementwise_grad,
    grad,
    hvp,
    jvp,
    value_and_grad,
    vjp,
)
from .transforms.jacobians import hessian, jacobian
from .transforms.trees import flatten, stop_gradient
from .transforms.vmap import vmap
from .tree import tree_map
from .viz.drawing import Drawing
from .viz.style import draw

__all__ = [
    "AnomalyError",
    "Drawing",
    "GradcheckError",
    "GradcheckReport",
    "Tensor",
    "TraceError",
    "as_layer",
    "checkpoint",
    "compile",
    "detect_anomaly",
    "draw",
    "elementwise_grad",
    "flatten",
    "grad",
    "gradcheck",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "no_grad",
    "primitive",
    "stop_gradient",
    "tree_map",
    "value_and_grad",
    "vjp",
    "vmap",
]

tensor.__class__ = habits.TensorModule
if not TYPE_CHECKING:  # where it would make every name look right
    __getattr__ = habits.missing_name
