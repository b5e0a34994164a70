"""What `nn` shares with the engine beside its public names, so that each stands once."""

from .compiler.cache import Compiled as Compiled
from .compiler.shadows import UNTRACED as UNTRACED
from .compiler.traced import plain as plain
from .core import Value, ancestors as ancestors, next_number as next_number
from .messages.exits import refusal as refusal
from .messages.places import package as package, parameter_names as parameter_names, warn as warn
from .mode import MODE as MODE, using as using
from .ndarray.saving import node_of as node_of
from .ndarray.spent import FORGOTTEN as FORGOTTEN, spend as spend
from .ops.buffers import settled
from .ops.calls import Onlooker as Onlooker, note_origin as note_origin
from .ops.graph import is_left_over as is_left_over
from .ops.operands import (
    as_floats as as_floats,
    is_float as is_float,
    is_mapped,
    needs_gradient as needs_gradient,
    value_of as value_of,
)
from .ops.pullback import gradients as gradients
from .ops.table import Elementwise as Elementwise
from .ops.tracing import opaque as opaque
from .ops.unused import Moving as Moving
from .rules.elementwise import is_complex as is_complex, relu as relu, sigmoid as sigmoid
from .rules.masks import where_nonzero as where_nonzero
from .rules.products import product as product
from .surroundings import Walk as Walk, global_names as global_names
from .tensor import Tensor
from .tree import (
    is_atom as is_atom,
    is_numbers as is_numbers,
    leaves as leaves,
    paths as paths,
    rebuild as rebuild,
)
from .viz import (
    arrays as arrays,
    formula as formula,
    repeats as repeats,
    style as style,
    typeset as typeset,
)
from .viz.undoing import left_as_it_is as left_as_it_is
from .wrappers import Transformed as Transformed

replace_value = Tensor._replace_value  # `assign`, without its checks and its copy


def array_of(x: Tensor) -> Value:
    """A tensor's value, without the copy that `.data` makes. It must not be written into."""
    return settled(x._read())


def all_samples(x: Value) -> Value:
    """`x`, or under `vmap` the tensor that holds it for all samples."""
    return all_samples(x._all()) if is_mapped(x) else x
