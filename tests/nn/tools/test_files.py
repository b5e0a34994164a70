"""Reading and writing a checkpoint's file, whatever goes wrong."""

import json
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import nn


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
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o640])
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


@pytest.mark.skipif(os.name == "nt", reason="Windows has no groups")
def test_a_file_keeps_its_group_and_is_not_given_away(tmp_path, monkeypatch):
    path, asked = tmp_path / "w", []
    path.touch()
    monkeypatch.setattr(os, "chown", lambda file, *ids: asked.append(ids))
    nn.save(nn.Linear(1, 1), path)
    assert asked == [(-1, path.stat().st_gid)]


def test_a_write_protected_file_stays(tmp_path, monkeypatch):
    path = tmp_path / "w"
    path.write_bytes(b"best")
    path.chmod(0o444)
    if os.access(path, os.W_OK):  # root may write anything
        monkeypatch.setattr(os, "access", lambda file, _: bool(os.stat(file).st_mode & 0o200))
    with pytest.raises(PermissionError, match="write-protected"):
        nn.save(nn.Linear(1, 1), path)
    assert path.read_bytes() == b"best"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes")
def test_a_pipe_gets_the_bytes_and_stays_a_pipe(tmp_path):
    model, pipe = nn.Linear(1, 1), tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        nn.save(model, pipe)
    nn.save(model, tmp_path / "w")
    assert (pipe.is_fifo(), received.result()) == (True, (tmp_path / "w").read_bytes())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these")
@pytest.mark.parametrize(
    "name", ["a" * 255, "~best", "[*?]", "é", os.fsdecode(b"\xff")], ids=range(5)
)
def test_any_legal_name_will_do(tmp_path, monkeypatch, name):
    old, new = nn.Linear(1, 1, rng=0), nn.Linear(1, 1, rng=1)
    monkeypatch.chdir(tmp_path)
    nn.save(old, name), nn.load(new, name)
    assert (os.listdir(), new.weight.item()) == ([name], old.weight.item())
