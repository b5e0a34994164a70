"""IDX files, the MNIST download, and checkpoints."""

import functools
import gzip
import hashlib
import http.server
import json
import os
import struct
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import autograd as ag
import nn
from nn.tools import idx

IMAGES, LABELS = np.arange(12, dtype=np.uint8).reshape(3, 2, 2) * 23, np.uint8([2, 0, 1])


def as_idx(array, code=0x08):
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def write_mnist(folder, rename=str, pack=bytes):
    for name in idx._MD5:
        (folder / rename(name)).write_bytes(pack(as_idx(IMAGES if "images" in name else LABELS)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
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
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        nn.read_idx(tmp_path / "a")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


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


def test_a_checkpoint_of_format_1_still_loads():
    model = nn.MLP([2, 2, 1])
    nn.load(model, Path(__file__).parents[1] / "fixtures" / "xor_format_1.safetensors")
    assert model([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == [[0], [1], [1], [0]]


def test_any_layout_and_rank_is_saved_as_it_reads(tmp_path):
    def model(values):
        layer = nn.Module()
        layer.p = [nn.Parameter(x) for x in (values.T, values[:, ::2], values[1, 1], values[:0])]
        return layer

    saved, loaded = model(np.arange(6.0).reshape(2, 3)), model(np.zeros((2, 3)))
    nn.save(saved, tmp_path / "w")
    nn.load(loaded, tmp_path / "w")
    assert [p.tolist() for p in loaded.p] == [p.tolist() for p in saved.p]
    with safetensors.safe_open(tmp_path / "w", "numpy") as file:
        assert file.metadata() == {"plaingrad_format": "1"}


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    model, path = nn.MLP([2, 3, 1], rng=0), tmp_path / "w"
    before, other = model.state_dict(), nn.MLP([2, 3, 1], rng=1).state_dict()
    pack = safetensors.numpy.save
    files = {
        r"layers.1.weight is \(2, 3\)": pack(nn.MLP([2, 3, 2]).state_dict()),
        "layers.1.bias is missing": pack(nn.MLP([2, 3]).state_dict()),
        "extra is not in the model": pack(other | {"extra": np.ones(1)}),
        "Upgrade": pack(other, {"plaingrad_format": "3"}),
        "damaged": pack(other)[:-3],
        "not a safetensors": b"PK\x03\x04 a zip file",
    }
    for message, content in files.items():
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            nn.load(model, path)
        np.testing.assert_equal(model.state_dict(), before)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    nn.save(nn.Linear(2, 2), tmp_path / "w")
    old = (tmp_path / "w").read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        nn.save(nn.Linear(2, 2), tmp_path / "w")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


@pytest.mark.slow
def test_the_next_save_removes_the_draft_of_one_that_was_killed(tmp_path):
    path, backup = tmp_path / "w[1]", tmp_path / ".w[1].20240101"
    backup.touch()
    code = "import os, sys, nn; os.fsync = os._exit; nn.save(nn.Linear(1, 1), sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, path], check=False)
    assert len(list(tmp_path.iterdir())) == 2
    nn.save(nn.Linear(1, 1), path)
    assert set(tmp_path.iterdir()) == {path, backup}


def test_saves_at_the_same_time_all_succeed(tmp_path):
    model = nn.Linear(50, 50)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: nn.save(model, tmp_path / "w"), range(60)))
    nn.load(model, tmp_path / "w")
    assert os.listdir(tmp_path) == ["w"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o400])
def test_a_file_keeps_its_permissions(tmp_path, mode):
    (tmp_path / "w").touch()
    (tmp_path / "w").chmod(mode)
    nn.save(nn.Linear(1, 1), tmp_path / "w")
    assert (tmp_path / "w").stat().st_mode & 0o777 == mode


@pytest.mark.parametrize(("dtype", "size"), [("BF16", 2), ("F8_E4M3", 1), ("F8_E5M2", 1)])
def test_a_dtype_that_numpy_lacks_is_named(tmp_path, dtype, size):
    header = json.dumps({"weight": {"dtype": dtype, "shape": [1, 1], "data_offsets": [0, size]}})
    (tmp_path / "w").write_bytes(struct.pack("<Q", len(header)) + header.encode() + bytes(size))
    with pytest.raises(ValueError, match=f"weight as {dtype}.*NumPy lacks"):
        nn.load(nn.Linear(1, 1, False), tmp_path / "w")


def test_two_parameters_of_one_name_are_refused(tmp_path):
    model = nn.Module()
    model.heads = {1: nn.Parameter(1.0), "1": nn.Parameter(2.0)}
    with pytest.raises(ValueError, match=r"both called heads\.1"):
        nn.save(model, tmp_path / "w")


class Normalised(nn.Module):
    def __init__(self, fill):
        self.layer, self.mean = nn.Linear(1, 1, rng=0), ag.Tensor([fill])
        self.scale, self.seen = np.full(2, fill), None
        self.more = {"counts": np.full(1, int(fill)), "peaks": [ag.Tensor(fill)]}


def test_tensors_and_arrays_that_are_no_parameters_are_saved(tmp_path):
    old, new = Normalised(5.0), Normalised(0.0)
    old.seen, mean = np.arange(3), new.mean
    nn.save(old, tmp_path / "w")
    nn.load(new, tmp_path / "w")
    assert mean is new.mean
    values = mean, new.scale, new.seen, new.more["counts"], new.more["peaks"][0]
    assert [x.tolist() for x in values] == [[5], [5, 5], [0, 1, 2], [5], 5]
    del new.more["peaks"]
    with pytest.warns(UserWarning, match=r"no place for more\.peaks\.0"):
        nn.load(new, tmp_path / "w")


def test_a_numpy_scalar_is_state_too(tmp_path):
    trained, fresh = nn.Linear(1, 1), nn.Linear(1, 1)
    trained.mean, fresh.mean = np.mean(np.float32([1, 2])), 0.0
    nn.save(trained, tmp_path / "w"), nn.load(fresh, tmp_path / "w")
    assert (type(fresh.mean), fresh.mean) == (np.float32, 1.5)


def test_a_file_of_weights_alone_suits_a_model_with_more_state(tmp_path):
    model = Normalised(5.0)
    safetensors.numpy.save_file(model.state_dict(), tmp_path / "w", {"plaingrad_format": "1"})
    nn.load(model, tmp_path / "w")
    assert model.mean.item() == 5


BITS, XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]


def go_on(model, optimizer):
    options = {"loss": nn.cross_entropy, "epochs": 3, "order": "round_robin", "progress": False}
    return nn.fit(model, BITS, XOR, optimizer=optimizer, batch_size=2, **options).train_loss


@pytest.mark.parametrize("generator", [np.random.PCG64, np.random.MT19937])
@pytest.mark.parametrize(
    ("saved", "fresh"),
    [
        (lambda p: nn.Adam(p, 0.02, (0.8, 0.9), 1e-6, 0.1), nn.Adam),
        (lambda p: nn.SGD(p, 0.1, 0.9, nesterov=True), lambda p: nn.SGD(p, 1, 0.5)),
        (lambda p: nn.SGD(p, 0.1), lambda p: nn.SGD(p, 1)),
    ],
)
def test_training_resumes_exactly(tmp_path, saved, fresh, generator):
    old, new = (nn.MLP([2, 9, 2], dropout=0.3, rng=generator(seed)) for seed in (0, 1))
    first, second = saved(old.parameters()), fresh(new.parameters())
    go_on(old, first)
    nn.save(old, tmp_path / "w", optimizer=first)
    nn.load(new, tmp_path / "w", optimizer=second)
    assert go_on(new, second) == go_on(old, first)
    np.testing.assert_equal(new.state_dict(), old.state_dict())


def test_a_checkpoint_of_format_2_still_resumes():
    path = Path(__file__).parents[1] / "fixtures" / "xor_format_2.safetensors"
    model = nn.MLP([2, 4, 2], dropout=0.25)
    nn.load(model, path)  # the weights alone
    optimizer = nn.Adam(model.parameters())
    nn.load(model, path, optimizer=optimizer)
    assert go_on(model, optimizer) == pytest.approx([0.669355, 0.613569, 0.721664], rel=1e-4)


def test_an_optimizer_that_does_not_fit_changes_nothing(tmp_path):
    old, new = nn.Linear(1, 1, rng=0), nn.Linear(1, 1, rng=1)
    nn.save(old, tmp_path / "weights")
    nn.save(old, tmp_path / "adam", optimizer=nn.Adam(old.parameters()))
    optimizer, before = nn.SGD(new.parameters(), 0.5, 0.9), new.state_dict()
    for name, message in [("weights", "no optimizer"), ("adam", "velocity is missing")]:
        with pytest.raises(ValueError, match=message):
            nn.load(new, tmp_path / name, optimizer=optimizer)
    np.testing.assert_equal(new.state_dict(), before)
    assert optimizer.lr == 0.5


@pytest.mark.parametrize("key", ["plaingrad_buffers", "plaingrad_generators"])
@pytest.mark.parametrize("damage", [lambda text: text[:-1], lambda text: "[7]", "state"])
def test_damaged_metadata_changes_nothing(tmp_path, key, damage):
    def run(seed):
        model = nn.MLP([2, 3, 2], dropout=0.5, rng=seed)
        model.mean = np.full(2, seed)
        return model, nn.SGD(model.parameters(), seed, 0.9)

    model, optimizer = run(1)
    nn.save(model, tmp_path / "w", optimizer=optimizer)
    with safetensors.safe_open(tmp_path / "w", "numpy") as file:
        metadata = file.metadata()
    if damage == "state":
        metadata["plaingrad_generators"] = metadata["plaingrad_generators"].replace("inc", "ink")
    else:
        metadata[key] = damage(metadata[key])
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(tmp_path / "w"), tmp_path / "w", metadata
    )
    model, optimizer = run(2)
    with pytest.raises(ValueError, match="damaged metadata"):
        nn.load(model, tmp_path / "w", optimizer=optimizer)
    assert (optimizer.lr, model.mean.tolist()) == (2, [2, 2])
    assert_array_equal(model(BITS).data, run(2)[0](BITS).data)


def test_each_buffer_comes_back_as_its_kind(tmp_path):
    old, new = nn.Module(), nn.Module()
    old.flags, old.array, old.tensor = [np.True_, np.True_], np.array(2.0), ag.Tensor([3])
    new.flags = [np.False_, np.False_]
    nn.save(old, tmp_path / "w"), nn.load(new, tmp_path / "w")
    assert new.flags == [True, True]
    assert [type(x) for x in (new.flags[0], new.array, new.tensor)] == [
        np.bool_,
        np.ndarray,
        ag.Tensor,
    ]


def test_loading_keeps_ties_and_spares_the_users_arrays(tmp_path):
    old, new, data, twice = nn.Module(), nn.Module(), np.zeros(2), np.zeros(2)
    old.a = old.b = np.ones(2)
    new.a = new.b = np.zeros(2)
    old.seen, new.seen = np.ones(2), data
    old.fixed, new.fixed = (np.ones(2),), (np.zeros(2),)
    old.low, old.high, new.low, new.high = np.ones(2), np.full(2, 5.0), twice, twice
    nn.save(old, tmp_path / "w"), nn.load(new, tmp_path / "w")
    assert new.a is new.b
    found = new.a, new.seen, new.fixed[0], new.low, new.high, data
    assert [x[0] for x in found] == [1, 1, 1, 1, 5, 0]


def test_a_buffer_does_not_replace_a_method(tmp_path):
    old, new = nn.Module(), nn.MLP([1, 1])
    old.layers, old.features = new.layers, np.ones(1)
    nn.save(old, tmp_path / "w")
    with pytest.warns(UserWarning, match="no place for features"):
        nn.load(new, tmp_path / "w")
    assert callable(new.features)


class Scaler:
    def __init__(self):
        self.mean = np.zeros(2)

    def __call__(self, x):
        return x - self.mean


@pytest.mark.parametrize("state", [Scaler(), [Scaler()], np.array(["cat", "dog"]), 0.5])
def test_save_names_what_it_leaves_out(tmp_path, state):
    model = nn.Linear(1, 1)
    model([1.0])
    model.extra = state
    with pytest.warns(UserWarning, match="leaves out extra"):
        nn.save(model, tmp_path / "w")


@pytest.mark.filterwarnings("error")
def test_settings_are_not_state(tmp_path):
    table = np.ones(2)
    model = nn.MLP([2, 2, 2], lambda x: x * table, functools.partial(np.add, table), dropout=0.5)
    model.width, model.title, model.kind = 2, "mine", np.float32
    model(BITS)
    model.dropout.p = 0.25
    nn.save(model.eval(), tmp_path / "w")


@pytest.mark.parametrize("dtype", list("?bhiqBHIQefdF"))
def test_a_buffer_of_any_dtype_comes_back(tmp_path, dtype):
    old, new = nn.Module(), nn.Module()
    old.values = np.array([1, 0], dtype)
    nn.save(old, tmp_path / "w"), nn.load(new, tmp_path / "w")
    assert_array_equal(new.values, old.values, strict=True)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no groups")
def test_a_file_keeps_its_group_and_is_not_given_away(tmp_path, monkeypatch):
    path, asked = tmp_path / "w", []
    path.touch()
    monkeypatch.setattr(os, "chown", lambda file, *ids: asked.append(ids))
    nn.save(nn.Linear(1, 1), path)
    assert asked == [(-1, path.stat().st_gid)]
