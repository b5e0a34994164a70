"""A model's state beside its parameters comes back whole, or is refused."""

import collections
import copy
import dataclasses
import enum
import functools
import itertools
import logging
import pathlib
import pickle
import threading

import numpy as np
import pandas as pd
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


def test_a_numpy_scalar_is_state_too(tmp_path):
    trained, fresh = nn.Linear(1, 1), nn.Linear(1, 1)
    trained.mean, fresh.mean = np.mean(np.float32([1, 2])), 0.0
    nn.save(trained, tmp_path / "w"), nn.load(fresh, tmp_path / "w")
    assert (type(fresh.mean), fresh.mean) == (np.float32, 1.5)


def test_a_file_of_weights_alone_suits_a_model_with_more_state(tmp_path):
    model = Normalised(5.0)
    weights = {name: p.numpy() for name, p in model.named_parameters()}
    safetensors.numpy.save_file(weights, tmp_path / "w", {"plaingrad_format": "1"})
    nn.load(model, tmp_path / "w")
    assert model.mean.item() == 5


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
    with pytest.raises(ValueError, match="no place for features"):
        nn.load(new, tmp_path / "w")
    assert callable(new.features)


@dataclasses.dataclass
class Scaler:
    mean: object = None

    def __call__(self, x):
        return x - self.mean


@dataclasses.dataclass(frozen=True, slots=True)
class Config:
    width: int


class Labelled(list):
    def __init__(self, label):
        self.label = label


class Options(dict):
    __getattr__ = dict.get


Pair = collections.namedtuple("Pair", "low high")
Mode = enum.Enum("Mode", "FAST EXACT")


def holding(state):
    model = nn.Sequential(nn.Module(), nn.Linear(1, 1, rng=0))
    model[0].extra = state
    return model


def by_file(old, new, folder):
    nn.save(old, folder / "w")
    nn.load(new, folder / "w")


def by_state_dict(old, new, folder):
    new.load_state_dict(pickle.loads(pickle.dumps(old.state_dict().copy())))


WAYS = pytest.mark.parametrize("carry", [by_file, by_state_dict])


@WAYS
@pytest.mark.parametrize(
    ("saved", "fresh"),
    [
        (4.0, 1),
        (float("inf"), 0.0),
        (2**70, None),
        (None, np.ones(2)),
        (1 + 2j, 0),
        ("max", "mean"),
        ((np.float64(2), 9), (0, 0)),
        ([0.5, 0.25, np.float32(0.125)], []),
        ([], [np.ones(1)]),
        ({"cat": 0, 7: [1], (1, 2): None, "a.b": np.ones(1)}, {"dog": 0}),
        ({3}, set()),
        (np.array(["cat", "dog"]), None),
        (Options(a=1), Options(a=2)),
        (Pair(1, 2), Pair(0, 0)),
        (collections.Counter("aab"), collections.Counter("z")),
        (collections.defaultdict(list, a=[1]), collections.defaultdict(list)),
        (collections.deque([1, 2], 2), collections.deque(maxlen=2)),
        (Scaler(np.array([3.0])), Scaler()),
        ([Scaler(1.5), 7, nn.relu], [Scaler(), 0, nn.relu]),
        (Config(3), Config(1)),
        ([Mode.FAST, pathlib.Path("a"), slice(2), 1], [Mode.FAST, pathlib.Path("a"), slice(2), 0]),
    ],
)
def test_pythons_own_data_and_helpers_come_back(saved, fresh, carry, tmp_path):
    new = holding(copy.deepcopy(fresh))
    carry(holding(saved), new, tmp_path)
    assert repr(new[0].extra) == repr(saved)


@WAYS
def test_what_was_one_list_is_one_again(carry, tmp_path):
    log, new = [1], holding(None)
    carry(holding((log, log)), new, tmp_path)
    assert new[0].extra[0] is new[0].extra[1] == [1]


@WAYS
def test_a_fitted_scaler_comes_back(carry, tmp_path):
    from sklearn.preprocessing import StandardScaler

    frame = pd.DataFrame({"a": [1.0, 3.0]})
    new = holding(StandardScaler())
    carry(holding(StandardScaler().fit(frame)), new, tmp_path)
    assert new[0].extra.transform(frame).tolist() == [[-1], [1]]


@WAYS
@pytest.mark.parametrize(
    "state",
    [
        pd.DataFrame({"a": [1]}),
        itertools.count(),
        np.poly1d([1]),
        Labelled("ab"),
        np.polynomial.Polynomial([1]),
        np.ma.array([1.0], mask=True),
    ],
)
def test_what_cannot_be_held_is_refused_or_left_out_on_purpose(state, carry, tmp_path):
    old, new = holding(state), holding("mine")
    with pytest.raises(TypeError, match=r"cannot hold 0\.extra.*unsaved = \['extra'\]"):
        carry(old, new, tmp_path)
    assert not list(tmp_path.iterdir())
    old[0].unsaved = ["extra"]
    carry(old, new, tmp_path)
    assert new[0].extra == "mine"


@WAYS
@pytest.mark.parametrize(
    ("saved", "fresh"),
    [
        (Scaler(np.ones(1)), None),
        ([Scaler(1), Scaler(2)], [Scaler()]),
        (Mode.FAST, Mode.EXACT),
        (collections.Counter("a"), None),
        ((nn.relu, 1), (nn.relu, 2)),
        (1.5, nn.relu),
    ],
    ids=range(6),
)
def test_what_has_no_place_is_refused_and_nothing_changes(saved, fresh, carry, tmp_path):
    old, new = holding(saved), holding(fresh)
    old.count, new.count = 5, 0
    old[1].bias.assign([1])
    before = repr(fresh)
    with pytest.raises(ValueError, match=r"no place for 0\.extra"):
        carry(old, new, tmp_path)
    assert (repr(new[0].extra), new.count, new[1].bias.item()) == (before, 0, 0)
    new[0].unsaved = ["extra"]
    carry(old, new, tmp_path)
    assert (new.count, new[1].bias.item()) == (5, 1)


@WAYS
def test_an_unsaved_layer_keeps_its_weights(carry, tmp_path):
    old, new = holding(nn.Linear(1, 1, rng=1)), holding(nn.Linear(1, 1, rng=2))
    old[0].unsaved = new[0].unsaved = "extra"
    carry(old, new, tmp_path)
    assert list(old.state_dict()) == ["1.weight", "1.bias"]
    assert new[0].extra.weight.item() == nn.Linear(1, 1, rng=2).weight.item()


@WAYS
def test_a_view_still_follows_its_base(carry, tmp_path):
    def build(seed):
        model = nn.Linear(2, 3, rng=seed)
        model.transposed, model.table = model.weight.T, np.full(4, seed)
        model.half = model.table[:2]
        return model

    old, new = build(1), build(2)
    carry(old, new, tmp_path)
    assert list(old.state_dict()) == ["weight", "bias", "table", "half"]
    assert (new.transposed.tolist(), new.half.tolist()) == (old.weight.T.tolist(), [1, 1])
    assert new.half.base is new.table
    old.table[2:], old.half = 5, old.table[2:]  # a window that has moved on
    carry(old, new, tmp_path)
    assert (new.table.tolist(), new.half.tolist()) == ([1, 1, 5, 5], [5, 5])


@WAYS
def test_dropout_comes_back_and_a_model_may_lack_it(carry, tmp_path):
    old, same, bare = (nn.MLP([1, 2, 1], dropout=p) for p in (0.5, 0.1, 0))
    carry(old, same, tmp_path), carry(old, bare, tmp_path), carry(bare, same, tmp_path)
    assert (same.dropout.p, bare.dropout) == (0.5, None)


def test_grad_takes_the_state_of_a_model_with_numbers_in_it():
    model = nn.Linear(1, 1)
    model.heads = 4
    gradient = ag.grad(lambda state: nn.functional_call(model, state, [3.0])[0])(model.state_dict())
    assert {name: g.item() for name, g in gradient.items()} == {"weight": 3, "bias": 1}


@pytest.mark.filterwarnings("error")
def test_code_and_equipment_are_not_state():
    table = np.ones(2)
    model = nn.MLP([2, 2, 2], lambda x: x * table, functools.partial(np.add, table))
    model.kind, model.log, model.lock = np.float32, logging.getLogger(), threading.Lock()
    model.optimizer, model.noise = nn.Adam(model.parameters()), np.random.default_rng()
    state = model.state_dict()
    assert (type(state), len(state)) == (dict, 4)


@pytest.mark.parametrize("dtype", list("?bhiqBHIQefdF"))
def test_a_buffer_of_any_dtype_comes_back(tmp_path, dtype):
    old, new = nn.Module(), nn.Module()
    old.values = np.array([1, 0], dtype)
    nn.save(old, tmp_path / "w"), nn.load(new, tmp_path / "w")
    assert_array_equal(new.values, old.values, strict=True)


@WAYS
def test_a_helper_that_is_held_by_its_method_comes_back(carry, tmp_path):
    new = holding(Scaler().__call__)
    carry(holding(Scaler(np.ones(1)).__call__), new, tmp_path)
    assert new[0].extra(3) == 2
    wider = holding(Scaler(np.zeros(1)).__call__)
    wider.layers[1] = nn.Linear(2, 1)
    with pytest.raises(ValueError, match="do not fit"):
        carry(wider, new, tmp_path)
    assert new[0].extra(3) == 2
