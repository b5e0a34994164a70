"""A model's weights, and the rest of a run's state, in a safetensors file."""

import contextlib
import copy
import glob
import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from autograd import Tensor, stop_gradient
from autograd._shared import warn

from ..checks.arguments import check_alike, check_model
from ..checks.mistakes import warn_of_hidden_parameters, warn_of_unsaved_state
from ..module import Module, Parameter
from ..optim import Optimizer
from ..state.contents import find, restore, state_of

_FORMAT, _BUFFERS, _GENERATORS = "plaingrad_format", "plaingrad_buffers", "plaingrad_generators"
_OPTIMIZER = "optimizer/"
_DTYPES = {"F16", "F32", "F64", "C64", "BOOL"} | {f"{s}{n}" for s in "IU" for n in (8, 16, 32, 64)}


def save(
    model: Module, path: str | os.PathLike[str], *, optimizer: Optimizer | None = None
) -> None:
    """Write the weights and, with `optimizer`, all that training needs to go on exactly.

    Whatever goes wrong, the file is either the old one or the new one.
    """
    import safetensors.numpy

    check_model(model, "path")
    if not warn_of_hidden_parameters(model, Parameter):
        warn_of_unsaved_state(model)
    state = state_of(model)
    kinds = {
        name: "tensor" if isinstance(x, Tensor) else "scalar" if np.isscalar(x) else "array"
        for name, x in state.items()
        if not isinstance(x, Parameter)
    }
    arrays = stop_gradient(state)
    metadata = {_FORMAT: "1" if optimizer is None else "2"}
    if kinds:
        metadata[_BUFFERS] = json.dumps(kinds)
    if optimizer is not None:
        arrays |= {_OPTIMIZER + name: x for name, x in optimizer.state_dict().items()}
        states = {name: rng.bit_generator.state for name, rng in find(model, np.random.Generator)}
        metadata[_GENERATORS] = json.dumps(states, default=np.ndarray.tolist)
    for name, x in arrays.items():
        if x.dtype.itemsize > 8:
            raise TypeError(f"safetensors cannot hold {name}, of {x.dtype}. Use a narrower dtype.")
    # safetensors writes an array's memory as it lies, so any other order would scramble it.
    arrays = {name: np.asarray(x, order="C") for name, x in arrays.items()}
    _write(path, safetensors.numpy.save(arrays, metadata))


def load(
    model: Module, path: str | os.PathLike[str], *, optimizer: Optimizer | None = None
) -> None:
    """Give `model`, and `optimizer`, their state in a file. Unless all fits, nothing changes."""
    check_model(model, "path")
    arrays, metadata = _read(path)
    parameters = dict(model.named_parameters())
    try:
        kinds = dict(json.loads(metadata.get(_BUFFERS, "{}")))
        states = json.loads(metadata.get(_GENERATORS, "{}")) if optimizer is not None else {}
        generators = []
        for name, rng in find(model, np.random.Generator):
            if states.get(name, {}).get("bit_generator") == type(rng.bit_generator).__name__:
                copy.deepcopy(rng).bit_generator.state = states[name]  # a trial on a copy
                generators.append((rng, states[name]))
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError) as error:
        raise ValueError(f"{path} has damaged metadata ({error}). Save the model again.") from None
    weights, moments, buffers = {}, {}, {}
    for name, x in arrays.items():
        if name.startswith(_OPTIMIZER):
            moments[name.removeprefix(_OPTIMIZER)] = x
        elif (kind := kinds.get(name)) and name not in parameters:
            buffers[name] = Tensor(x) if kind == "tensor" else x if kind == "array" else x[()]
        else:
            weights[name] = x
    check_alike(parameters, weights, "model")
    weights = {name: x.astype(parameters[name].dtype) for name, x in weights.items()}
    if optimizer is not None:
        if not moments:
            raise ValueError(f"{path} holds no optimizer. Leave out optimizer=, or save with it.")
        optimizer.load_state_dict(moments)  # the last thing that can fail, and the first change
    model.load_state_dict(weights)
    for rng, state in generators:
        rng.bit_generator.state = state
    for name in restore(model, buffers):
        warn(f"The model has no place for {name}, of shape {arrays[name].shape}: it is not loaded.")


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, str]]:
    import safetensors

    if Path(path).expanduser().is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the checkpoint file in it.")
    try:
        with safetensors.safe_open(Path(path).expanduser(), "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            version = metadata.get(_FORMAT, "1")  # PyTorch's files have none
            if version not in ("1", "2"):
                raise ValueError(f"{path} is of format version {version}. Upgrade plaingrad.")
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _DTYPES:
                    raise ValueError(f"{path} holds {name} as {dtype}, which NumPy lacks. Use F32.")
            return {name: file.get_tensor(name) for name in names}, metadata
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged or not a safetensors file. Save it again.") from error


def _write(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a draft beside the file, and rename it."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist. Create it.")
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file in it.")
    # These were left by saves that were killed, or belong to saves that this one will overtake.
    earlier = list(target.parent.glob(f".{glob.escape(target.name)}.{'?' * 8}.draft"))
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.draft")
    try:
        with draft.open("xb") as file:
            with contextlib.suppress(OSError, AttributeError):  # not on Windows, nor to any group
                os.chown(draft, -1, target.stat().st_gid)
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except FileNotFoundError:
        if not target.exists():  # otherwise a later save has overtaken this one
            raise
    finally:
        draft.unlink(missing_ok=True)
    for old in earlier:
        with contextlib.suppress(OSError):
            old.unlink()
