"""IDX files, and the MNIST download."""

import functools
import gzip
import hashlib
import http.server
import struct
import threading

import numpy as np
import pytest
from helpers import peak_bytes
from numpy.testing import assert_array_equal

import nn
from nn.tools import idx

IMAGES, LABELS = np.arange(12, dtype=np.uint8).reshape(3, 2, 2) * 23, np.uint8([2, 0, 1])


def as_idx(array, code=0x08):
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def write_mnist(folder, rename=str, pack=bytes):
    for name in idx._MD5:
        (folder / rename(name)).write_bytes(pack(as_idx(IMAGES if "images" in name else LABELS)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda x: gzip.compress(gzip.compress(x))])
@pytest.mark.parametrize(
    ("code", "dtype"), [(9, "i1"), (11, "i2"), (12, "i4"), (13, "f"), (14, "d")]
)
def test_every_type_of_idx(tmp_path, code, dtype, pack):
    array = np.array([[-3, 100], [7, 0]], dtype)
    (tmp_path / "a").write_bytes(pack(as_idx(array, code)))
    assert_array_equal(nn.read_idx(tmp_path / "a"), array, strict=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("joint", ["-idx", ".idx"])
def test_mnist_under_every_usual_name(tmp_path, joint, suffix, pack):
    write_mnist(tmp_path, lambda name: name.replace("-idx", joint) + suffix, pack)
    for X, y in nn.mnist(str(tmp_path)):
        assert_array_equal(X, IMAGES.reshape(3, 4) / np.float32(255), strict=True)
        assert y.tolist() == [2, 0, 1]


WHOLE = as_idx(IMAGES)
LIE = struct.pack(">HBB3I", 0, 8, 3, 2**32 - 1, 2**32 - 1, 28) + bytes(99)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cut short"),
        (WHOLE[:6], "cut short"),
        (WHOLE[:-1], "cut short"),
        (WHOLE + b"!", "holds more"),
        (LIE, "promises"),
        (gzip.compress(LIE), "promises"),
        (gzip.compress(WHOLE)[:-10], "ended"),
        (b"<html>Not found</html>", "zero bytes"),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_refused_without_a_large_allocation(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)

    def read():
        with pytest.raises(ValueError, match=message):
            nn.read_idx(tmp_path / "a")

    assert peak_bytes(read) < 1e6


def test_missing_and_mismatched_files(tmp_path):
    with pytest.raises(FileNotFoundError, match="train-images"):
        nn.mnist(tmp_path)
    write_mnist(tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(as_idx(LABELS[:2]))
    with pytest.raises(ValueError, match="a label for each"):
        nn.mnist(tmp_path)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder of packed files behind the second of two mirrors, both on loopback."""
    write_mnist(tmp_path, "{}.gz".format, gzip.compress)
    sums = {
        name: hashlib.md5((tmp_path / f"{name}.gz").read_bytes()).hexdigest() for name in idx._MD5
    }
    monkeypatch.setattr(pytest.importorskip("pooch"), "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr(idx, "_MD5", sums)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(idx, "_MIRRORS", (address + "gone/", address))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield tmp_path
        server.shutdown()


def test_mnist_is_downloaded_once(served):
    first = nn.mnist()
    for path in served.glob("*.gz"):
        path.unlink()
    assert first[1][1].tolist() == nn.mnist()[1][1].tolist() == [2, 0, 1]


def test_a_download_with_the_wrong_checksum_is_refused(served):
    (served / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(as_idx(LABELS[::-1])))
    with pytest.raises(OSError, match=r"(?s)t10k-labels.*MD5"):
        nn.mnist()
