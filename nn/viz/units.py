"""What the units of any model's first hidden layer compute, found by watching a pass."""

from typing import Any, NamedTuple

import numpy as np

from ..module import Module
from ..training.evaluate import evaluating
from .architecture import Pass


class Units(NamedTuple):
    """Each has a row for each sample, and a column for each unit."""

    sums: Any  # before the activation
    outputs: Any


def first_hidden_layer(model: Module, X: Any) -> Units:
    """It begins at the first weight matrix, and ends where the next one reads its outputs."""
    with evaluating(model):
        operations = Pass(model, [X]).root.leaves()
    weighted = [part for part in operations if part.has_a_matrix]
    if len(weighted) < 2:
        raise ValueError(
            f"hidden=True needs a hidden layer, but this {type(model).__name__} does not use one "
            "weight matrix after another. Leave hidden= out."
        )
    sums = outputs = weighted[0].makes[0]
    for part in operations[operations.index(weighted[0]) + 1 : operations.index(weighted[1])]:
        if outputs in part.reads and part.makes and part.makes[0].shape == sums.shape:
            is_bias = outputs is sums and part.parameters
            outputs = part.makes[0]
            sums = outputs if is_bias else sums
    return Units(*(np.reshape(wire.value, (len(X), -1)) for wire in (sums, outputs)))
