"""A model's state, and the rest of a run's, in a safetensors file. See docs/checkpoints.md."""

import json
import os
from typing import Any

import numpy as np

from autograd import Tensor

from ..checks.arguments import check_model
from ..module import Module
from ..optim import Optimizer
from ..state import optimizers
from ..state.contents import check_alike, find, parts
from ..state.gathering import State, generators
from ..state.snapshot import Snapshot
from . import files

_FORMAT, _OTHERS, _GENERATORS = "plaingrad_format", "plaingrad_state", "plaingrad_generators"
_OPTIMIZER, _OUTSIDE = "optimizer/", "outside/"
_DAMAGE = (TypeError, KeyError, AttributeError, IndexError, OverflowError, StopIteration)


def save(
    model: Module, path: str | os.PathLike[str], *, optimizer: Optimizer | None = None
) -> None:
    """Write the model's state and, with `optimizer`, all that training needs to go on exactly.

    Whatever goes wrong, the file is either the old one or the new one.

    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "model.safetensors")
    >>> nn.save(nn.Linear(2, 1), path)
    >>> path.exists()
    True
    >>> folder.cleanup()
    """
    import safetensors.numpy

    check_model(model, "path")
    state = model.state_dict()
    arrays, others = dict(state), getattr(state, "others", {})
    # Weights alone need no more than the first format, which every release reads.
    metadata = {_FORMAT: "3", _OTHERS: json.dumps(others)} if others else {_FORMAT: "1"}
    if optimizer is not None:
        names, outside = _names(model, optimizer)
        arrays |= {_OPTIMIZER + key: x for key, x in optimizers.state_of(optimizer, names).items()}
        arrays |= {name: np.array(p.detach()) for name, p in outside.items()}
        states = {}
        for name, rng in _generators(model, optimizer, generators()).items():
            if not isinstance(rng, np.random.Generator):
                raise TypeError(f"A checkpoint cannot hold {name}. Use np.random.default_rng().")
            states[name] = rng.bit_generator.state
        metadata |= {_FORMAT: "3", _GENERATORS: json.dumps(states, default=np.ndarray.tolist)}
    for name, x in arrays.items():
        if x.dtype.itemsize > 8:
            raise TypeError(f"safetensors cannot hold {name}, of {x.dtype}. Use a narrower dtype.")
    # safetensors writes an array's memory as it lies, so any other order would scramble it.
    arrays = {name: np.asarray(x, order="C") for name, x in arrays.items()}
    files.write(path, safetensors.numpy.save(arrays, metadata))


def load(
    model: Module, path: str | os.PathLike[str], *, optimizer: Optimizer | None = None
) -> None:
    """Give `model`, and `optimizer`, their state in a file. Unless all fits, nothing changes.

    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "gate.safetensors")
    >>> nn.save(nn.Perceptron([2, 2], -3), path)
    >>> gate = nn.Perceptron([0, 0], 0)
    >>> nn.load(gate, path)
    >>> gate.bias.item()
    -3.0
    >>> folder.cleanup()
    """
    check_model(model, "path")
    arrays, metadata = files.read(path)
    version = metadata.get(_FORMAT, "1")  # PyTorch's files have none
    if version not in ("1", "2", "3"):
        raise ValueError(f"{path} is of format version {version}. Upgrade plaingrad.")
    if optimizer is not None and not any(name.startswith(_OPTIMIZER) for name in arrays):
        raise ValueError(f"{path} holds no optimizer. Leave out optimizer=, or save with it.")
    state = State({k: x for k, x in arrays.items() if not k.startswith((_OPTIMIZER, _OUTSIDE))})
    rngs = {} if optimizer is None else _generators(model, optimizer, np.random.Generator)
    snapshot = Snapshot(model, optimizer)
    snapshot.add_generators(rngs.values())

    def change() -> None:
        kinds = json.loads(metadata.get("plaingrad_buffers", "{}"))  # in formats 1 and 2
        state.others = {name: {kind: name} for name, kind in kinds.items()}
        state.others |= json.loads(metadata.get(_OTHERS, "{}"))
        model.load_state_dict(state)
        if optimizer is not None:
            _resume(model, optimizer, arrays, version)
            for name, saved in json.loads(metadata.get(_GENERATORS, "{}")).items():
                bits = rngs[name].bit_generator if name in rngs else None
                if bits and (version == "3" or saved["bit_generator"] == type(bits).__name__):
                    bits.state = saved

    try:
        snapshot.attempt(change)
    except (json.JSONDecodeError, *_DAMAGE) as error:
        raise ValueError(f"{path} has damaged metadata ({error}). Save the model again.") from error


def _resume(model: Module, optimizer: Optimizer, arrays: dict[str, Any], version: str) -> None:
    kept = {k.removeprefix(_OPTIMIZER): x for k, x in arrays.items() if k.startswith(_OPTIMIZER)}
    if version == "2":
        positions = [str(i) for i in range(len(optimizer._params))]
        # That format lacks the settings that a subclass adds, so those stay as they are.
        kept = optimizers.settings_of(optimizer) | _from_format_2(kept)
        return optimizers.restore(optimizer, positions, kept)
    names, outside = _names(model, optimizer)
    optimizers.restore(optimizer, names, kept)
    check_alike(outside, {k: x for k, x in arrays.items() if k.startswith(_OUTSIDE)}, "optimizer")
    for name, p in outside.items():
        p.assign(arrays[name])


def _from_format_2(kept: dict[str, Any]) -> dict[str, Any]:
    """Its Adam kept decayed sums, where the paper has means."""
    if "betas" in kept:
        beta1, beta2 = kept["betas"].tolist()
        for i in [name.removesuffix(".steps") for name in kept if name.endswith(".steps")]:
            kept[f"{i}.m"] = (1 - beta1) * kept.pop(f"{i}.sum")
            kept[f"{i}.v"] = (1 - beta2) * kept.pop(f"{i}.squares")
            kept[f"{i}.t"] = kept.pop(f"{i}.steps")
    return kept


def _names(model: Module, optimizer: Optimizer) -> tuple[list[str], dict[str, Tensor]]:
    """Each of the optimizer's parameters has its path in the model, or is one of those outside."""
    if not isinstance(optimizer, Optimizer):
        raise ValueError("A checkpoint can hold only an optimizer that subclasses nn.Optimizer.")
    paths = {id(x): path for path, x in find(model, Tensor)}
    others = [p for p in optimizer._params if id(p) not in paths]
    given = dict(zip(map(id, optimizer._params), optimizer._names, strict=True))
    names = optimizers.distinct([given[id(p)].partition("#")[0] for p in others])
    outside = {_OUTSIDE + name: p for name, p in zip(names, others, strict=True)}
    paths |= {id(p): name for name, p in outside.items()}
    return [paths[id(p)] for p in optimizer._params], outside


def _generators(model: Module, optimizer: Optimizer, kind: Any) -> dict[str, Any]:
    found = {_OPTIMIZER + name: rng for name, rng in find(optimizer, kind, parts)}
    return dict(find(model, kind, parts)) | found
