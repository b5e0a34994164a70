"""What a checkpoint holds, and that a run resumes from it."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import nn

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_a_checkpoint_of_format_1_still_loads():
    model = nn.MLP([2, 2, 1])
    nn.load(model, FIXTURES / "xor_format_1.safetensors")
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
        "Upgrade": pack(other, {"plaingrad_format": "4"}),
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
    path = FIXTURES / "xor_format_2.safetensors"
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


@pytest.mark.parametrize("key", ["plaingrad_state", "plaingrad_generators"])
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


def normalised(seed):
    model = nn.MLP([2, 4, 2], dropout=0.25, rng=seed)
    model.limits, model.mean, gain = (seed, 0.5), np.full(2, seed), nn.Parameter(float(seed))
    return model, gain, nn.Adam([*model.parameters(), gain], 0.01 * seed)


def test_a_checkpoint_of_format_3_still_resumes():
    model, gain, optimizer = normalised(0)
    nn.load(model, FIXTURES / "xor_format_3.safetensors", optimizer=optimizer)
    assert (model.limits, model.mean.tolist(), gain.item()) == ((3, 0.5), [3, 3], 3)
    assert go_on(model, optimizer) == pytest.approx([0.720325, 0.712751, 0.788723], rel=1e-4)


def test_the_buffers_of_the_first_formats_come_back(tmp_path):
    kinds = '{"mean": "tensor", "limits.0": "array", "peak": "scalar"}'
    arrays = {"mean": np.ones(2), "limits.0": np.ones(1), "peak": np.array(3.0)}
    metadata = {"plaingrad_format": "1", "plaingrad_buffers": kinds}
    safetensors.numpy.save_file(arrays, tmp_path / "w", metadata)
    model = nn.Module()
    model.limits = (np.zeros(1), "low")
    nn.load(model, tmp_path / "w")
    assert repr([model.mean, model.limits, model.peak]) == (
        "[Tensor([1., 1.]), (array([1.]), 'low'), np.float64(3.0)]"
    )


def test_moments_find_their_parameters_in_any_order(tmp_path):
    old, new = (nn.MLP([2, 2, 2], "tanh", rng=seed) for seed in (0, 1))
    first, second = nn.Adam(old.parameters(), 0.1), nn.Adam(new.parameters()[::-1])
    go_on(old, first)
    nn.save(old, tmp_path / "w", optimizer=first)
    nn.load(new, tmp_path / "w", optimizer=second)
    assert go_on(new, second) == go_on(old, first)


def test_the_moments_of_another_layer_are_refused(tmp_path):
    model = nn.MLP([2, 2, 2])
    nn.save(model, tmp_path / "w", optimizer=nn.Adam(model.layers[0].parameters()))
    with pytest.raises(ValueError, match=r"layers\.1\.weight\.m is missing"):
        nn.load(model, tmp_path / "w", optimizer=nn.Adam(model.layers[1].parameters()))


def test_ctrl_c_in_load_leaves_all_as_it_was_or_all_new(tmp_path):
    def state(model, gain, optimizer):
        arrays = [*model.state_dict().values(), *optimizer.state_dict().values()]
        return repr(arrays), model.limits, gain.item(), model.dropout.rng.bit_generator.state

    saved = normalised(1)
    go_on(saved[0], saved[2])
    nn.save(saved[0], tmp_path / "w", optimizer=saved[2])
    outcomes, found = [state(*normalised(2)), state(*saved)], []
    for moment in itertools.count(0, 37):
        (model, _, optimizer), calls = (run := normalised(2)), itertools.count()

        def interrupt(frame, *_, calls=calls, moment=moment):
            if frame.f_code.co_name != "<genexpr>" and next(calls) == moment:
                raise KeyboardInterrupt

        sys.settrace(interrupt)
        try:
            nn.load(model, tmp_path / "w", optimizer=optimizer)
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
            found.append(outcomes.index(state(*run)))
    assert (len(found) > 20, found[0], found[-1]) == (True, 0, 1)


@pytest.mark.parametrize("names", [["0.weight"], ["1.weight"], ["2.weight", "0.weight"]])
def test_a_tied_weight_loads_under_any_of_its_names(tmp_path, names):
    first, second = nn.Linear(1, 1, False), nn.Linear(1, 1, False)
    second.weight = first.weight
    safetensors.numpy.save_file({name: np.full((1, 1), 7.0) for name in names}, tmp_path / "w")
    nn.load(nn.Sequential(first, second, first), tmp_path / "w")
    assert first.weight.item() == 7


def test_two_values_for_a_tied_weight_are_refused():
    layer = nn.Linear(1, 1, False)
    with pytest.raises(ValueError, match="ties them"):
        nn.Sequential(layer, layer).load_state_dict({"0.weight": [[1]], "1.weight": [[2]]})


class Clipped(nn.Adam):
    def __init__(self, params, norm="l2", limit=1.0):
        super().__init__(params)
        self.norm, self.limit = norm, limit


@pytest.mark.parametrize("fresh", ["l2", None])
def test_a_setting_of_text_is_resumed(fresh, tmp_path):
    model = nn.Linear(1, 1)
    nn.save(model, tmp_path / "w", optimizer=Clipped(model.parameters(), "l∞"))
    optimizer = Clipped(model.parameters(), fresh)
    nn.load(model, tmp_path / "w", optimizer=optimizer)
    assert optimizer.norm == "l∞"


def test_format_2_resumes_a_subclass_with_settings_of_its_own():
    model = nn.MLP([2, 4, 2], dropout=0.25)
    optimizer = Clipped(model.parameters())
    nn.load(model, FIXTURES / "xor_format_2.safetensors", optimizer=optimizer)
    assert (optimizer.norm, optimizer.limit) == ("l2", 1.0)
    assert go_on(model, optimizer) == pytest.approx([0.669355, 0.613569, 0.721664], rel=1e-4)
