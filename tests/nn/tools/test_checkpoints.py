"""What a checkpoint holds, and that a run resumes from it."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import nn


def test_a_checkpoint_of_format_1_still_loads():
    model = nn.MLP([2, 2, 1])
    nn.load(model, Path(__file__).parents[2] / "fixtures" / "xor_format_1.safetensors")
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
    path = Path(__file__).parents[2] / "fixtures" / "xor_format_2.safetensors"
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
