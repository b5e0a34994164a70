"""Running a model with dropout off."""

import contextlib
from collections.abc import Iterator

from ..module import Module


@contextlib.contextmanager
def evaluating(model: Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model._modules()]
    try:
        model.eval()
        yield
    finally:
        for module, mode in modes:
            module.training = mode
