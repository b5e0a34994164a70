"""A model's weights in a safetensors file, keyed by parameter name."""

import os
from pathlib import Path

import numpy as np

from .module import Module

_FORMAT_KEY, _FORMAT = "plaingrad_format", "1"


def save(model: Module, path: str | os.PathLike[str]) -> None:
    """Write the weights. Whatever goes wrong, the file is either the old one or the new one."""
    import safetensors.numpy

    _check_order(model)
    # safetensors writes an array's memory as it lies, so any other order would scramble it.
    arrays = {name: np.asarray(x, order="C") for name, x in model.state_dict().items()}
    content = safetensors.numpy.save(arrays, {_FORMAT_KEY: _FORMAT})
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist. Create it.")
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def load(model: Module, path: str | os.PathLike[str]) -> None:
    """Give `model` the weights in a file. Unless every name and shape fits, nothing changes."""
    import safetensors

    _check_order(model)
    if Path(path).expanduser().is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the checkpoint file in it.")
    try:
        with safetensors.safe_open(Path(path).expanduser(), "numpy") as file:
            version = (file.metadata() or {}).get(_FORMAT_KEY, _FORMAT)  # PyTorch's files have none
            if version != _FORMAT:
                raise ValueError(
                    f"{path} has checkpoint format version {version}, and this release reads "
                    f"version {_FORMAT}. Upgrade plaingrad."
                )
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, or is not a safetensors file ({error}). Save the model again."
        ) from None
    except TypeError as error:
        raise ValueError(
            f"{path} holds a dtype that NumPy lacks ({error}). Save float32."
        ) from None
    model.load_state_dict(state)


def _check_order(model: object) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"Give the model and then the path, not a {type(model).__name__} first.")
