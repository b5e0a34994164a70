"""A program is replayed only for arguments that the function cannot tell from the traced ones."""

import collections
import dataclasses
import io
import itertools
import random
import types
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd as ag
import nn

X = np.array([1.0, 2.0, 3.0])


def ten_calls(prepare, f, make_arguments):
    function, args = prepare(f), make_arguments()
    return [np.array(function(*args)).tolist() for _ in range(10)]


def assert_as_in_eager_mode(f, make_arguments):
    assert ten_calls(ag.compile, f, make_arguments) == ten_calls(nn.identity, f, make_arguments)


@dataclasses.dataclass
class Record:
    item: object


@dataclasses.dataclass(frozen=True)
class Settings:
    item: object


def late(first=1, then=2):
    """The same at the two calls that are traced, so that only a replay could go wrong."""
    return itertools.chain([first] * 2, itertools.count(then))


# How to make each, and how to get a number from it. Each gives the same at its first two calls.
SOURCES = {
    "Generator": (lambda: np.random.default_rng(0), lambda rng: int(rng.integers(2))),
    "RandomState": (lambda: np.random.RandomState(1), lambda rng: int(rng.randint(2))),
    "bit generator": (lambda: np.random.PCG64(0), lambda bits: bits.random_raw() % 2),
    "SeedSequence": (lambda: np.random.SeedSequence(0), lambda s: s.spawn(1)[0].spawn_key[0] // 2),
    "Random": (lambda: random.Random(0), lambda rng: rng.randrange(2)),
    "iterator": (late, next),
    "generator": (lambda: (n for n in late()), next),
    "file": (lambda: io.BytesIO(b"1123456789"), lambda file: int(file.read(1))),
    "bytearray": (lambda: bytearray(b"9876543211"), lambda data: data.pop()),
    "deque": (lambda: collections.deque([*range(9, 0, -1), 1]), lambda queue: queue.pop()),
}
# How to hide something in an argument, and how to find it again.
HOLDERS = {
    "bare": (lambda x: x, lambda x: x),
    "tree": (lambda x: {"a": [(x,)]}, lambda tree: tree["a"][0][0]),
    "dataclass": (Record, lambda record: record.item),
    "frozen dataclass": (Settings, lambda settings: settings.item),
    "object": (lambda x: types.SimpleNamespace(item=x), lambda holder: holder.item),
    "closure": (lambda x: lambda: x, lambda function: function()),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("source", SOURCES)
def test_state_that_a_trace_cannot_see_is_never_frozen(source, holder):
    (make, draw), (hide, find) = SOURCES[source], HOLDERS[holder]
    assert_as_in_eager_mode(lambda x, held: x * draw(find(held)), lambda: (X, hide(make())))


def test_a_bound_method_of_a_generator_is_not_frozen():
    assert_as_in_eager_mode(lambda draw: X * draw(2), lambda: [np.random.default_rng(0).integers])


def test_a_model_with_dropout_is_still_replayed():
    compiled = ag.compile(lambda model: model(np.ones(40)))
    model, same = nn.Dropout(0.5, rng=0), nn.Dropout(0.5, rng=0)
    for _ in range(5):
        assert_array_equal(compiled(model), same(np.ones(40)))
    assert "def " in compiled.source


class Readings(np.ndarray):
    pass


@pytest.mark.parametrize("make", [np.array, ag.Tensor, lambda x: np.array(x).view(Readings)])
def test_what_is_passed_twice_is_one_thing(make):
    def f(a, rest, other):
        return a + 10 * (a is rest[0]) + 100 * (a is other) + rest[0] * other

    compiled = ag.compile(f)
    for k, pattern in enumerate(4 * ["aaa", "aab", "aba", "abb", "abc"]):
        given = {name: make(X + k + ord(name)) for name in "abc"}
        first, second, third = map(given.get, pattern)
        assert_array_equal(compiled(first, [second], other=third), f(first, [second], third))


class Attributes(dict):
    __getattr__ = dict.get


@pytest.mark.parametrize(
    "kind",
    [
        collections.OrderedDict,
        collections.Counter,
        Attributes,
        lambda **entries: collections.defaultdict(float, entries),
    ],
)
def test_a_dict_keeps_its_class(kind):
    compiled = ag.compile(lambda given: (type(given) is dict, kind(b=given["a"] * 2)))
    for k in range(4):
        was_plain, result = compiled(kind(a=X + k))
        assert not was_plain
        assert type(result) is type(kind())
        assert_array_equal(result["b"], 2 * (X + k))
    assert compiled({"a": X})[0]


def test_a_missing_key_gets_its_default_and_stays_in_the_callers_dict():
    compiled = ag.compile(lambda table: table["a"] * table["b"])
    for default in (lambda: 2.0, lambda: 3.0) * 3:
        table = collections.defaultdict(default, a=X)
        assert_array_equal(compiled(table), X * default())
        assert "b" in table


@pytest.mark.parametrize("start", [X, np.array(2.0)])
def test_an_update_in_place_reaches_a_tensor_argument(start):
    @ag.compile
    def advance(state):
        state += 1
        return state

    for _ in range(4):
        state = ag.Tensor(start)
        assert advance(advance(state)) is state
        assert_array_equal(state.data, start + 2)
    assert "def " in advance.source


def test_an_update_of_a_slice_reaches_a_tensor_argument_in_silence():
    @ag.compile
    def advance(state):
        state[1:] += 1

    state = ag.Tensor(X)
    with warnings.catch_warnings(action="error"):
        for _ in range(4):
            advance(state)
        assert state.tolist() == [1, 6, 7]


@pytest.mark.parametrize("prepare", [ag.compile, nn.identity])
def test_an_update_of_what_broadcast_arrays_hands_back_is_one_of_the_argument(prepare):
    @prepare
    def advance(state):
        same, _ = np.broadcast_arrays(state, 1.0)
        same[0] += 1

    state = ag.Tensor(X)
    for _ in range(4):
        advance(state)
    assert state.tolist() == [5, 2, 3]
