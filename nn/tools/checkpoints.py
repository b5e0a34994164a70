"""A model's weights, and the rest of a run's state, in a safetensors file."""

import contextlib
import glob
import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from autograd import Tensor, stop_gradient

from ..checks.advice import warn
from ..module import Module, Parameter, check_fit
from ..optim import Optimizer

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

    _check_order(model)
    model._warn_of_hidden_parameters()
    buffers = _buffers(model)
    arrays = model.state_dict() | stop_gradient(buffers)
    metadata = {_FORMAT: "1" if optimizer is None else "2"}
    if buffers:
        metadata[_BUFFERS] = json.dumps({name: _kind(x) for name, x in buffers.items()})
    if optimizer is not None:
        arrays |= {_OPTIMIZER + name: x for name, x in optimizer.state_dict().items()}
        states = {name: rng.bit_generator.state for name, rng in model._find(np.random.Generator)}
        metadata[_GENERATORS] = json.dumps(states, default=np.ndarray.tolist)
    for name, x in arrays.items():
        if not _can_store(x):
            raise TypeError(f"safetensors cannot hold {name}, of {x.dtype}. Use a narrower dtype.")
    # safetensors writes an array's memory as it lies, so any other order would scramble it.
    arrays = {name: np.asarray(x, order="C") for name, x in arrays.items()}
    _write(path, safetensors.numpy.save(arrays, metadata))


def load(
    model: Module, path: str | os.PathLike[str], *, optimizer: Optimizer | None = None
) -> None:
    """Give `model`, and `optimizer`, their state in a file. Unless all fits, nothing changes."""
    _check_order(model)
    arrays, metadata = _read(path)
    kinds = json.loads(metadata.get(_BUFFERS, "{}"))
    weights, moments, buffers = {}, {}, {}
    for name, x in arrays.items():
        if name.startswith(_OPTIMIZER):
            moments[name.removeprefix(_OPTIMIZER)] = x
        elif name in kinds:
            buffers[name] = _as_kind(x, kinds[name])
        else:
            weights[name] = x
    parameters = dict(model.named_parameters())
    weights |= {name: buffers.pop(name) for name in parameters if name in buffers}
    check_fit(parameters, weights, "model")
    if optimizer is not None:
        if not moments:
            raise ValueError(
                f"{path} holds no optimizer. Load it without one, or save with optimizer=."
            )
        optimizer.load_state_dict(moments)
        states = json.loads(metadata.get(_GENERATORS, "{}"))
        for name, rng in model._find(np.random.Generator):
            if states.get(name, {}).get("bit_generator") == type(rng.bit_generator).__name__:
                rng.bit_generator.state = states[name]
    model.load_state_dict(weights)
    _restore(model, buffers)


def _check_order(model: object) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"Give the model and then the path, not a {type(model).__name__} first.")


def _can_store(x: Any) -> bool:
    return x.dtype.kind in "biufc" and bool(x.dtype.itemsize <= 8)


def _kind(x: Any) -> str:
    return "tensor" if isinstance(x, Tensor) else "array" if isinstance(x, np.ndarray) else "scalar"


def _as_kind(x: Any, kind: str) -> Any:
    return Tensor(x) if kind == "tensor" else x if kind == "array" else x[()]


def _buffers(model: Module) -> dict[str, Any]:
    """The tensors, arrays and NumPy numbers that are no parameters, such as a running mean."""
    found = model._find(Tensor | np.ndarray | np.number)
    return {
        name: x for name, x in found if not isinstance(x, Parameter) and x.dtype.kind in "biufc"
    }


def _restore(model: Module, buffers: dict[str, Any]) -> None:
    mine, modules = _buffers(model), dict(model._find(Module))
    for name, value in buffers.items():
        old, (owner, _, attribute) = mine.get(name), name.rpartition(".")
        fits = old is not None and old.shape == value.shape and old.dtype == value.dtype
        if fits and isinstance(old, Tensor) and not old.requires_grad:
            old.assign(value)  # so that a compiled step sees it
        elif owner in modules and not callable(getattr(modules[owner], attribute, None)):
            vars(modules[owner])[attribute] = value
        elif fits and isinstance(old, np.ndarray) and old.flags.writeable:
            old[...] = value
        else:
            warn(f"The model has no place for {name}, of shape {value.shape}: it was not loaded.")


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, str]]:
    import safetensors

    if Path(path).expanduser().is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the checkpoint file in it.")
    try:
        with safetensors.safe_open(Path(path).expanduser(), "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            version = metadata.get(_FORMAT, "1")  # PyTorch's files have none
            if version not in ("1", "2"):
                raise ValueError(
                    f"{path} has checkpoint format version {version}, and this release reads "
                    "versions 1 and 2. Upgrade plaingrad."
                )
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _DTYPES:
                    raise ValueError(
                        f"{path} holds {name} as {dtype}, a dtype that NumPy lacks. Save float32."
                    )
            return {name: file.get_tensor(name) for name in names}, metadata
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, or is not a safetensors file ({error}). Save the model again."
        ) from None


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
