"""Each way to reach something: a change there is seen, named and undone."""

import argparse
import array
import collections
import dataclasses
import enum
import functools
import itertools
import logging
import operator
import random
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import autograd as ag
import nn
from autograd.surroundings import Listener, Surroundings, Walk

RATE = 1.0
step = 0


class Plain:
    shared = 1.0

    def __init__(self):
        self.rate, self.unread = 1.0, []

    @property
    def doubled(self):
        return 2 * self.rate

    @functools.cached_property
    def cached(self):
        return 3.0

    @staticmethod
    def static():
        return RATE

    def step(self):
        return self.rate

    def __call__(self):
        return self.rate


class Slotted:
    __slots__ = ("later", "rate")

    def __init__(self):
        self.rate = 1.0


@dataclasses.dataclass
class Settings:
    rate: float = 1.0


def setting(x, name, value=2.0):
    return lambda: setattr(x, name, value)


def attribute(make, read):
    def case():
        x = make()
        return lambda: read(x), setting(x, "rate")

    return case


def container(make, change):
    def case():
        x = make()
        return lambda: repr(x), lambda: change(x)

    return case


def a_global(read):
    return lambda: (read, lambda: globals().update(RATE=2.0))


def a_cell():
    rate = 1.0

    def change():
        nonlocal rate
        rate = 2.0

    return lambda: rate, change


def a_default():
    def f(rates=[1.0]):  # noqa: B006
        return rates[0]

    return f, lambda: f.__defaults__[0].insert(0, 2.0)


def a_function_attribute():
    def f():
        return f.rate

    f.rate = 1.0
    return f, setting(f, "rate")


def new_code():
    def f():
        return 1

    return f, setting(f, "__code__", (lambda: 2).__code__)


def a_class_attribute():
    x = Plain()
    return lambda: x.shared, setting(Plain, "shared")


def a_hidden_class_attribute():
    x = Plain()
    return lambda: x.shared, setting(x, "shared")


def an_empty_slot():
    x = Slotted()
    return lambda: getattr(x, "later", None), setting(x, "later")


def a_bound_method():
    x = Plain()
    return x.step, setting(x, "rate")


def a_partial():
    x = Plain()
    return functools.partial(lambda by: by.rate, by=x), setting(x, "rate")


def a_weak_reference():
    x = Plain()
    reference = weakref.ref(x)
    return lambda: reference().rate, setting(x, "rate")


def a_view():
    base = np.zeros((3, 4))
    view = base[::2, 1:]
    return lambda: view.sum(), lambda: base.fill(1)


def a_cached_result():
    table = functools.cache(lambda: np.zeros(2))
    table()
    return lambda: table().sum(), lambda: table.__wrapped__ and table().fill(1)


def a_tensors_attribute():
    w = ag.Tensor(1.0)
    w.rate = 1.0
    return lambda: w.rate, setting(w, "rate")


def a_layer():
    model = nn.MLP([1, 2, 1], "tanh", rng=0)
    return lambda: model(np.ones(1)).item(), lambda: model.activations.reverse()


def an_enum():
    class Size(enum.Enum):
        SMALL = (1.0, [1])

    return lambda: repr(Size.SMALL.value), lambda: Size.SMALL.value[1].append(2)


def under(transform):
    def case():
        x = Plain()
        f = transform(lambda w: np.sum(w * x.rate))
        return lambda: np.sum(f(np.ones(2))), setting(x, "rate")

    return case


CASES = {
    "global": a_global(lambda: RATE),
    "global in nested code": a_global(lambda: [RATE for _ in "x"]),
    "global by string": a_global(lambda: globals()["RA" + "te".upper()]),
    "static method": a_global(lambda: Plain.static()),
    "attribute": attribute(Plain, lambda x: x.rate),
    "property": attribute(Plain, lambda x: x.doubled),
    "__call__": attribute(Plain, lambda x: x()),
    "getattr": attribute(Plain, lambda x: getattr(x, "RATE".lower())),
    "vars": attribute(Plain, lambda x: repr(vars(x))),
    "attrgetter": attribute(Plain, operator.attrgetter("rate")),
    "slot": attribute(Slotted, lambda x: x.rate),
    "dataclass": attribute(Settings, dataclasses.astuple),
    "namespace": attribute(lambda: types.SimpleNamespace(rate=1.0), lambda x: x.rate),
    "argparse": attribute(lambda: argparse.Namespace(rate=1.0), lambda x: x.rate),
    "new attribute": attribute(types.SimpleNamespace, lambda x: hasattr(x, "rate")),
    "module": attribute(lambda: types.ModuleType("config"), lambda x: getattr(x, "rate", 1)),
    "list": container(lambda: [1.0], lambda x: x.append(2)),
    "long list": container(lambda: list(range(99)), lambda x: x.reverse()),
    "type of an item": container(lambda: [1.0], lambda x: x.__setitem__(0, 1)),
    "sign of a zero": container(lambda: [0.0], lambda x: x.__setitem__(0, -0.0)),
    "list in a tuple": container(lambda: (1, [1]), lambda x: x[1].clear()),
    "dict": container(lambda: {"a": 1}, lambda x: x.update(a=2)),
    "key": container(lambda: {"a": 1}, lambda x: x.update(b=x.pop("a"))),
    "order": container(lambda: collections.OrderedDict(a=1, b=1), lambda x: x.move_to_end("a")),
    "Counter": container(lambda: collections.Counter("a"), lambda x: x.update("a")),
    "UserDict": container(lambda: collections.UserDict(a=1), lambda x: x.update(a=2)),
    "set": container(lambda: {1}, lambda x: x.add(2)),
    "deque": container(lambda: collections.deque([1], 1), lambda x: x.append(2)),
    "bytearray": container(lambda: bytearray(1), lambda x: x.append(2)),
    "array.array": container(lambda: array.array("d", [1]), lambda x: x.append(2)),
    "array": container(lambda: np.zeros(3), lambda x: x.put(2, 1)),
    "0-d array": container(lambda: np.zeros(()), lambda x: x.fill(1)),
    "Fortran array": container(lambda: np.zeros((2, 3), order="F"), lambda x: x.put(1, 1)),
    "dates": container(lambda: np.zeros(2, "M8[D]"), lambda x: x.put(1, 1)),
    "records": container(lambda: np.zeros(2, "f8,i4"), lambda x: x["f1"].fill(1)),
    "objects": container(lambda: np.array([None, 1]), lambda x: x.put(1, 2)),
    "mask": container(lambda: np.ma.array([1, 2], mask=[0, 1]), lambda x: x.mask.fill(False)),
    "grad": under(ag.grad),
    "vmap": under(ag.vmap),
    "checkpoint": under(ag.checkpoint),
    "primitive": under(ag.primitive),
    "compile": under(ag.compile),
    "no_grad": under(ag.no_grad()),
}
for _case in (a_cell, a_default, a_function_attribute, new_code, a_class_attribute, a_layer):
    CASES[_case.__name__] = _case
for _case in (a_hidden_class_attribute, an_empty_slot, a_bound_method, a_partial, an_enum):
    CASES[_case.__name__] = _case
for _case in (a_weak_reference, a_view, a_cached_result, a_tensors_attribute):
    CASES[_case.__name__] = _case


@pytest.mark.parametrize("name", CASES)
def test_a_change_is_seen_and_undone(name):
    f, change = CASES[name]()
    before, around = f(), Surroundings(f)
    assert f() == before
    assert around.holds() and not around.changes()
    change()
    assert f() != before
    assert not around.holds() and {change.kind for change in around.changes()} == {"write"}
    around.undo()
    assert f() == before
    assert around.holds()


@pytest.mark.parametrize("statement", ["import lab_config as c", "from lab_config import c"])
def test_a_module_imported_inside_the_function(statement, monkeypatch):
    config = types.ModuleType("lab_config")
    config.rate, config.c = 1.0, config
    monkeypatch.setitem(sys.modules, "lab_config", config)
    scope = {}
    exec(f"def f():\n    {statement}\n    return c.rate", scope)

    def with_source():
        from lab_config import rate

        return rate

    snapshots = [Surroundings(scope["f"]), Surroundings(with_source)]
    config.rate = 2.0
    for around in snapshots:
        assert list(map(str, around.changes())) == ["changes `lab_config.rate`"]


@pytest.mark.parametrize("has_source", [False, True])
@pytest.mark.parametrize("statement", ["from . import config", "from .config import config"])
def test_a_relative_import_inside_the_function(statement, has_source, monkeypatch, tmp_path):
    lab, config = types.ModuleType("lab"), types.ModuleType("lab.config")
    lab.config = config.config = config
    config.rate = 1.0
    for module in (lab, config):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    source, scope = f"def f():\n    {statement}\n    return config.rate", {"__package__": "lab"}
    if has_source:
        (tmp_path / "model.py").write_text(source)
    exec(compile("\n" * (not has_source) + source, tmp_path / "model.py", "exec"), scope)
    around = Surroundings(scope["f"])
    assert scope["f"]() == 1 and around.holds()
    config.rate = 2.0
    assert not around.holds()


def test_an_object_may_be_given_another_dict():
    x = Plain()
    around = Surroundings(lambda: x.rate)
    assert around.holds()
    x.__dict__ = {"rate": 2.0, "unread": []}
    assert not around.holds()


def test_what_the_code_cannot_read_may_change(monkeypatch):
    x = Plain()
    around = Surroundings(lambda: x.step())
    x.unread.append(1)
    x.rate = float("1")  # another object, but the same number
    monkeypatch.setitem(globals(), "step", 1)  # it is spelled, but as an attribute
    assert around.holds() and not around.changes()


def test_reading_by_string_does_not_lead_through_another_librarys_objects():
    logger, far = logging.Logger("run"), []
    logger.parent = types.SimpleNamespace(far=far)
    around = Surroundings(lambda name: getattr(logger, name))
    assert id(far) not in around.walk.objects
    logger.level += 1
    assert not around.holds()


def test_a_look_into_sys_modules_leads_only_to_the_own_globals():
    scope = {"sys": sys, "weights": np.ones(2), "__name__": "experiment"}
    exec("def f(name): return getattr(sys.modules[__name__], name)", scope)
    around = Surroundings(scope["f"])
    assert id(scope["weights"]) in around.walk.objects
    assert len(around.walk.objects) < 20


def test_a_narrowed_snapshot_leaves_out_code_that_did_not_run():
    x = Plain()

    def f(verbose=False):
        return x.step() if verbose else 0

    around = Surroundings(f)
    narrow = around.narrowed({f.__code__})
    x.rate = 2.0
    assert narrow.holds() and not around.holds()


def test_changes_are_named_as_the_user_would():
    run = types.SimpleNamespace(logs={"loss": []}, count=0)

    def f():
        run.logs["loss"].append(1)
        run.count += 1

    around = Surroundings(f)
    f()
    assert sorted(map(str, around.changes())) == [
        "changes `run.count`",
        "changes `run.logs['loss']`",
    ]


def test_filling_a_cache_is_only_set_up():
    x, model, table = Plain(), nn.Linear(1, 1), functools.lru_cache(4)(lambda n: n)

    def f():
        return x.cached, model(np.ones(1)), table(1)

    around = Surroundings(f)
    f()
    assert {change.kind for change in around.changes()} == {"set-up"}


def _scipy_draw():
    from scipy import stats

    return lambda: stats.norm.rvs()


DRAWS = {
    "Generator": lambda: np.random.default_rng(0).normal,
    "RandomState": lambda: np.random.RandomState(0).normal,
    "bits": lambda: np.random.MT19937(0).random_raw,
    "Random": lambda: random.Random(0).random,
    "np.random": lambda: lambda: np.random.normal(),
    "random": lambda: lambda: random.gauss(0, 1),
    "SciPy": _scipy_draw,
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw_is_seen_and_undone(name):
    draw = DRAWS[name]()
    around = Surroundings(draw)
    first = draw()
    assert [change.kind for change in around.changes()] == ["draw"]
    assert around.holds()
    around.undo()
    with around.allowing_draws():
        assert draw() == first
    assert not around.changes()
    around.undo()
    assert draw() == first


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("make", [lambda s: np.random.default_rng(s), lambda s: random.Random(s)])
def test_a_new_generator_draws_unless_it_is_seeded(make, seed):
    assert Surroundings(make).may_call_outside
    listener = Listener()
    listener.run(make, seed)
    assert any("new random generator" in words for words in listener.outside) == (seed is None)


def test_what_cannot_be_seen_into_is_listed():
    count, lock = itertools.count(), threading.Lock()
    around = Surroundings(lambda: (count, lock))
    assert (around.iterators, around.hidden) == (["the count `count`"], ["the lock `lock`"])


def test_a_walk_of_everything_finds_the_ways_to_an_object():
    x, w = Plain(), ag.Tensor(1.0)
    x.unread.append(lambda: w)
    assert id(w) not in Walk(x).objects
    leading = Walk(x, everything=True).leading_to([id(w)])
    assert {id(x), id(x.unread), id(x.unread[0])} < leading and id(Plain) not in leading
