"""What `nn` shares with the engine beside its public names, so that each stands once."""

from .compiler.cache import Compiled
from .compiler.shadows import UNTRACED
from .compiler.traced import plain
from .core import Node, Value
from .guards.spent_gradients import spend
from .messages.places import package, warn
from .ndarray.saving import node_of
from .ops.buffers import settled
from .ops.operands import as_floats, is_float, is_mapped
from .ops.table import Elementwise
from .ops.tracing import opaque
from .ops.unused import Moving
from .rules.elementwise import is_complex, relu, sigmoid
from .tensor import Tensor
from .viz import typeset

__all__ = [
    "UNTRACED",
    "Compiled",
    "Elementwise",
    "Moving",
    "Node",
    "all_samples",
    "array_of",
    "as_floats",
    "is_complex",
    "is_float",
    "node_of",
    "numbers_of",
    "opaque",
    "package",
    "plain",
    "relu",
    "replace_value",
    "sigmoid",
    "spend",
    "typeset",
    "warn",
]

replace_value = Tensor._replace_value  # `assign`, without its checks and its copy


def array_of(x: Tensor) -> Value:
    """A tensor's value, without the copy that `.data` makes. It must not be written into."""
    return settled(x._read())


def all_samples(x: Value) -> Value:
    """`x`, or under `vmap` the tensor that holds it for all samples."""
    return all_samples(x._all()) if is_mapped(x) else x


def numbers_of(x: Tensor) -> Value:
    """Its value as a plain array, even while `compile` traces. It is only for warnings."""
    return plain(x._read())
