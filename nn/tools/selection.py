"""Choosing among architectures by their validation error."""

import copy
import functools
import inspect
import math
import uuid
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks.samples import checked_sets
from ..module import Module
from ..train import fit
from ..training.evaluate import Loss
from ..training.history import History
from .copies import copy_model


@dataclass(repr=False)
class Selection:
    """By name: the trained `models`, their `histories` and `errors`, and any `failures`.

    An error is the share of validation samples classified wrongly or, where there are no classes,
    the validation loss. A candidate that failed has an infinite one.

    >>> nn.Selection({"a": ..., "b": ...}, {}, errors={"a": 0.2, "b": 0.1}, failures={}).best_name
    'b'
    """

    models: dict[Any, Module]
    histories: dict[Any, History]
    errors: dict[Any, float]
    failures: dict[Any, Exception]

    @property
    def best_name(self) -> Any:
        """The name of the model with the lowest error."""
        return min(self.models, key=lambda name: np.nan_to_num(self.errors[name], nan=math.inf))

    @property
    def best(self) -> Module:
        """The trained model with the lowest error."""
        return self.models[self.best_name]

    def __repr__(self) -> str:
        width = max(len(str(name)) for name in ("model", *self.errors))
        lines = [f"{'model':<{width}}  parameters  validation error"]
        for name, error in self.errors.items():
            if name in self.failures:
                result = f"failed: {self.failures[name]}"
            else:
                shown = f"{error:.2%}" if self.histories[name].val_accuracy else f"{error:.4g}"
                result = f"{self.models[name].num_parameters():>10,}  {shown:>16}"
            lines.append(f"{name!s:<{width}}  {result}{'  best' * (name == self.best_name)}")
        return "\n".join(lines)


def select(
    models: Mapping[Any, Module],
    X: Any,
    y: Any,
    *,
    validation: tuple[Any, Any],
    loss: Loss,
    optimizer: Callable[[Any], Any],
    epochs: int,
    executor: Any = None,
    **fit_options: Any,
) -> Selection:
    """Train a copy of each model, here or on a `concurrent.futures` executor, and rank them.

    `optimizer` makes an optimizer from a model's parameters. Every candidate sees the same batches.

    >>> X, models = np.eye(2), {"tanh": nn.MLP([2, 2], [], "tanh"), "line": nn.Linear(2, 2)}
    >>> options = {"loss": nn.mse_loss, "optimizer": lambda p: nn.SGD(p, 0.5), "epochs": 50}
    >>> nn.select(models, X, 9 * X, validation=(X, 9 * X), **options).best_name
    'line'
    """
    if not isinstance(models, Mapping) or not models:
        raise ValueError("select takes a dict of models by name, with at least one in it.")
    if not callable(optimizer):
        raise TypeError("select makes an optimizer for each model. Pass `lambda p: nn.Adam(p)`.")
    checked_sets(X, y, () if validation is None else validation)
    options: dict[str, Any] = dict(fit_options, loss=loss, epochs=epochs, validation=validation)
    options.setdefault("progress", executor is None)
    inspect.signature(fit).bind(None, X, y, optimizer=None, **options)  # a misspelt option
    rng = np.random.default_rng(options.pop("rng", None))

    result = Selection({}, {}, dict.fromkeys(models, math.inf), {})
    outcomes = {}
    for name, candidate in models.items():
        try:
            # The model and its optimizer travel as one object, so they still share parameters.
            model = copy_model(candidate)
            own = {**options, "optimizer": optimizer(model.parameters()), "rng": copy.deepcopy(rng)}
            job = functools.partial(_train, model, X, y, own, uuid.uuid4())
            outcomes[name] = job if executor is None else executor.submit(job).result
        except Exception as error:
            result.failures[name] = error
    for name, outcome in outcomes.items():
        try:
            result.models[name], result.histories[name], result.errors[name] = outcome()
        except Exception as error:
            result.failures[name] = error

    report = "; ".join(f"{name}: {error!r}" for name, error in result.failures.items())
    if not result.models:
        first, *_ = result.failures.values()
        raise RuntimeError(f"Every candidate failed. {report}") from first
    if result.failures:
        warnings.warn(f"Some candidates failed. {report}", RuntimeWarning, stacklevel=2)
    return result


def _train(model: Module, X: Any, y: Any, options: Any, _id: object) -> tuple[Any, History, float]:
    """The id keeps Dask from merging jobs that look the same."""
    history = fit(model, X, y, **options)
    kept = (history.best_epoch or 0) if options.get("patience") else -1
    error = 1 - history.val_accuracy[kept] if history.val_accuracy else history.val_loss[kept]
    return model, history, error
