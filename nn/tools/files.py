"""A safetensors file on disk: read with care, and written whole or not at all."""

import contextlib
import os
import shutil
import zlib
from pathlib import Path
from typing import Any

_DTYPES = {"F16", "F32", "F64", "C64", "BOOL"} | {f"{s}{n}" for s in "IU" for n in (8, 16, 32, 64)}


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, str]]:
    import safetensors

    path = os.path.expanduser(path)
    if os.path.isdir(path):
        raise IsADirectoryError(f"{path} is a folder. Give the checkpoint file in it.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _DTYPES:
                    raise ValueError(f"{path} holds {name} as {dtype}, which NumPy lacks. Use F32.")
            return {name: file.get_tensor(name) for name in names}, metadata
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged or not a safetensors file. Save it again.") from error


def write(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a draft beside the file, and rename it."""
    target = Path(os.path.expanduser(path))
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file in it.")
    if target.exists() and not os.access(target, os.W_OK):  # renaming would not ask
        raise PermissionError(f"{path} is write-protected. Save under another name.")
    if target.exists() and not target.is_file():  # a pipe or a device must stay one
        target.write_bytes(content)
        return
    target = target.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist. Create it.")
    stem = f".{zlib.crc32(os.fsencode(target.name)):08x}"  # the name itself may leave no room
    # These were left by saves that were killed, or belong to saves that this one will overtake.
    earlier = list(target.parent.glob(f"{stem}.{'?' * 8}.draft"))
    draft = target.with_name(f"{stem}.{os.urandom(4).hex()}.draft")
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
