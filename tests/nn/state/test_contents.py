"""A model's state beside its parameters comes back whole, or is refused."""

import functools

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import autograd as ag
import nn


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
