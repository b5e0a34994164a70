"""Reverse-mode automatic differentiation of plain NumPy code."""

from typing import TYPE_CHECKING

from .check.anomaly import AnomalyError, detect_anomaly
from .check.gradcheck import GradcheckError, GradcheckReport, gradcheck
from .compiler.cache import compile
from .compiler.program import TraceError
from .loops.scan import scan
from .messages import spellings as _spellings
from .mode import no_grad
from .ops.calls import as_layer
from .tensor import Tensor
from .transforms.checkpoint import checkpoint
from .transforms.derivatives import elementwise_grad, grad, hvp, jvp, value_and_grad, vjp
from .transforms.jacobians import hessian, jacobian
from .transforms.primitive import primitive
from .transforms.trees import flatten, stop_gradient
from .transforms.vmap import vmap
from .tree import tree_map
from .viz.draw import draw
from .viz.drawing import Drawing

__all__ = ["Tensor", "no_grad", "primitive", "stop_gradient"]  # the graph
__all__ += ["elementwise_grad", "grad", "hessian", "jacobian", "value_and_grad"]
__all__ += ["hvp", "jvp", "vjp"]  # products with a vector
__all__ += ["TraceError", "checkpoint", "compile", "scan", "vmap"]  # transforms
__all__ += ["flatten", "tree_map"]  # trees
__all__ += ["AnomalyError", "GradcheckError", "GradcheckReport", "detect_anomaly", "gradcheck"]
__all__ += ["Drawing", "as_layer", "draw"]  # pictures

if not TYPE_CHECKING:  # where these would make wrong names look right
    __getattr__ = _spellings.missing_name
    tensor = _spellings.lowercase_tensor
