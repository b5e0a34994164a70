"""Samples as users hold them, turned into arrays or refused with the cause."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor
from autograd._shared import note_origin

Samples = tuple[NDArray[Any], NDArray[Any]]


def as_numbers(data: Any, name: str) -> Tensor:
    try:
        return note_origin(Tensor(data, name=name), data)
    except TypeError as error:
        hint = "Fill or drop missing values, drop dates, and make sparse data dense."
        if "text" in str(error):
            hint = "For labels, np.unique(y, return_inverse=True) gives names and class numbers."
        raise TypeError(f"{name}: {error} {hint}") from None
    except ValueError as error:
        raise ValueError(f"{name} must have rows of one length. ({error})") from None


def as_array(data: Any, name: str) -> NDArray[Any]:
    dtypes = list(data.dtypes) if hasattr(data, "columns") and hasattr(data, "dtypes") else []
    if dtypes and all(isinstance(each, np.dtype) and each.kind in "fiub" for each in dtypes):
        data = data.to_numpy(np.result_type(*set(dtypes)))  # or floats beside bools become objects
    if type(data) in (np.ndarray, np.memmap) and data.dtype.kind in "fiub":
        return np.asarray(data)  # a data set is too big to copy for nothing
    if isinstance(data, Tensor):
        return np.array(data)  # which refuses to drop a gradient
    return as_numbers(data, name).data


def paired(X: Any, y: Any) -> Samples:
    """Two arrays with a row for each sample. Pandas objects count by position."""
    X, y = as_array(X, "X"), as_array(y, "y")
    if not X.ndim or not y.ndim or len(X) != len(y) or not len(X):
        raise ValueError(
            f"X has shape {X.shape} and y has shape {y.shape}. They must have the same length, "
            "with one row for each sample, and not be empty."
        )
    return X, y


def _complete(X: Any, y: Any, role: str) -> Samples:
    samples = paired(X, y)
    for name, data in zip("Xy", samples, strict=True):
        if data.size and not np.isfinite([data.min(), data.max()]).all():
            where = np.argwhere(~np.isfinite(data))[0].tolist()
            found = "NaN" if np.isnan(data[tuple(where)]) else "infinite"
            raise ValueError(f"{name}{where} of the {role} data is {found}. Fill or drop it.")
    return samples


def checked_sets(X: Any, y: Any, validation: Any) -> tuple[Samples, Samples | None]:
    """The training and any validation samples, which must have the same features."""
    training = _complete(X, y, "training")
    if validation is None:
        return training, None
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise TypeError("validation must be a pair, (X_val, y_val). nn.split makes one.")
    held_out = _complete(validation[0], validation[1], "validation")
    shape, val_shape = training[0].shape, held_out[0].shape
    if len(val_shape) != len(shape) or (len(shape) > 1 and val_shape[-1] != shape[-1]):
        raise ValueError(f"X is {shape} but the validation X is {val_shape}. Use equal features.")
    check_columns(columns_of(X), validation[0], "The validation X")
    check_columns(columns_of(y), validation[1], "The validation y")
    return training, held_out


def columns_of(data: Any) -> list[str] | None:
    return [str(name) for name in data.columns] if hasattr(data, "columns") else None


def check_columns(trained: list[str] | None, data: Any, name: str) -> None:
    """Data without names counts by position, but names that disagree are a mistake."""
    given = columns_of(data)
    if trained and hasattr(data, "to_frame") and set(map(str, data.index)) == set(trained):
        given = [*map(str, data.index)]  # one row of a frame, as a Series
    if trained is None or given is None or given == trained:
        return
    differing = ", ".join(sorted(set(trained) ^ set(given))[:5])
    found = f"other columns ({differing})" if differing else "its columns in another order"
    raise ValueError(
        f"{name} has {found} than the training data. Select those, as frame[training.columns] "
        "does; or pass frame.to_numpy() to count by position."
    )
