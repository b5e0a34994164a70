"""IDX files, and the MNIST data set that comes in them."""

import gzip
import math
import os
import struct
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..checks.samples import Samples

_DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
_MD5 = {  # of the published .gz files
    "train-images-idx3-ubyte": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte": "ec29112dd5afa0611ce80d1b7f02629c",
}


def read_idx(path: str | os.PathLike[str]) -> NDArray[Any]:
    """The array in an IDX file, packed with gzip or not.

    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "labels")
    >>> _ = path.write_bytes(bytes([0, 0, 8, 1, 0, 0, 0, 2, 7, 3]))
    >>> nn.read_idx(path)
    array([7, 3], dtype=uint8)
    >>> folder.cleanup()
    """
    with open(os.path.expanduser(path), "rb") as raw:
        # The content decides, since browsers unpack a download and leave its name as it was.
        # And a server may pack a packed file again.
        file: Any = raw
        try:
            for _ in range(2):
                file = gzip.GzipFile(None, "rb", fileobj=file) if _is_packed(file) else file
            return _read_array(file)
        except (ValueError, EOFError, OSError, struct.error, zlib.error) as error:
            problem = "it is cut short in its header" if type(error) is struct.error else error
            raise ValueError(f"{path} is no whole IDX file: {problem}. Fetch it again.") from None


def _is_packed(file: Any) -> bool:
    return bool(file.peek(2)[:2] == b"\x1f\x8b")


def _read_array(file: IO[bytes]) -> NDArray[Any]:
    zeros, code, rank = struct.unpack(">HBB", file.read(4))
    if zeros or code not in _DTYPES:
        raise ValueError("its header does not begin with two zero bytes and a type code")
    shape, dtype = struct.unpack(f">{rank}I", file.read(4 * rank)), np.dtype(_DTYPES[code])
    start, size = file.tell(), math.prod(shape) * dtype.itemsize
    # Look for the last byte first: seeking allocates nothing, whatever the header claims.
    most = os.fstat(file.fileno()).st_size * 1100  # gzip packs no tighter than that
    file.seek(min(start + size - 1, most))
    if (tail := len(file.read(2))) != 1:
        found = "holds more" if tail else "is cut short"
        raise ValueError(f"its header promises shape {shape}, or {size:,} bytes, but it {found}")
    file.seek(start)
    return np.frombuffer(file.read(size), dtype).astype(dtype.newbyteorder("=")).reshape(shape)


def mnist(folder: str | os.PathLike[str] | None = None) -> tuple[Samples, Samples]:
    """`(X, y), (X_test, y_test)`, with a row of float32 pixels from 0 to 1 for each image.

    `folder` holds the four IDX files of MNIST or Fashion-MNIST. With no folder, MNIST is
    downloaded once to the user's cache.

    >>> import pathlib, tempfile
    >>> image = bytes([0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 2, 0, 255])  # of 1 x 2 pixels
    >>> label = bytes([0, 0, 8, 1, 0, 0, 0, 1, 7])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for part in ("train", "t10k"):
    ...         _ = pathlib.Path(folder, f"{part}-images-idx3-ubyte").write_bytes(image)
    ...         _ = pathlib.Path(folder, f"{part}-labels-idx1-ubyte").write_bytes(label)
    ...     (X, y), (X_test, y_test) = nn.mnist(folder)
    >>> X.tolist(), y.tolist()
    ([[0.0, 1.0]], [7])
    """
    paths = [_download(name) if folder is None else _find(Path(folder), name) for name in _MD5]
    return _samples(*paths[:2]), _samples(*paths[2:])


def _samples(images_path: Path, labels_path: Path) -> Samples:
    images, labels = read_idx(images_path), read_idx(labels_path)
    if images.ndim != 3 or images.dtype != np.uint8 or labels.shape != images.shape[:1]:
        raise ValueError(
            f"{images_path} holds {images.dtype} of shape {images.shape} and {labels_path} shape "
            f"{labels.shape}, not images of bytes and a label for each. Check the files' names."
        )
    pixels = np.divide(images, 255, dtype=np.float32)
    return pixels.reshape(len(images), math.prod(images.shape[1:])), labels.astype(np.int64)


def _find(folder: Path, name: str) -> Path:
    for spelling in (name, name.replace("-idx", ".idx")):
        for path in (folder.expanduser() / spelling, folder.expanduser() / f"{spelling}.gz"):
            if path.is_file():
                return path
    raise FileNotFoundError(
        f"{folder} has no {name}, packed (.gz) or not. Give the folder that holds the four IDX "
        "files, or call mnist() to download them."
    )


def _download(name: str) -> Path:
    try:
        import pooch
    except ImportError:
        raise ImportError("To download MNIST, `pip install pooch`; or give a folder.") from None
    packed, cache, problems = f"{name}.gz", pooch.os_cache("plaingrad") / "mnist", []
    for mirror in _MIRRORS:
        try:
            return Path(pooch.retrieve(mirror + packed, f"md5:{_MD5[name]}", packed, cache))
        except (OSError, ValueError) as error:  # no connection; a wrong checksum
            problems.append(f"{mirror}: {error}")
    raise OSError(
        f"Could not download {name}.gz. Fetch the four files some other way, and pass their "
        "folder to mnist().\n" + "\n".join(problems)
    )
