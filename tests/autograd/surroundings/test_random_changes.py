"""Random functions, whose surroundings change at random between calls, under each transform.

A world and its twin get the same changes. One runs the transform and the other the plain function,
and they must agree in every result and in all that the calls leave behind.
"""

import collections
import dataclasses
import functools
import random
import types

import numpy as np
import pytest
from compiling import is_replayed
from numpy.testing import assert_allclose

import autograd as ag
import nn

SOURCE = """
rate, table, log = 1.5, np.ones((2, 3)), []
row, rng, weight = table[1], np.random.default_rng(0), ag.Tensor(np.ones(3))
options, queue = {"gain": 2.0, "terms": [1.0]}, collections.deque([1.0], 3)
model = nn.MLP([3, 2, 3], "tanh", rng=0, dtype=float)
other = types.ModuleType("other")
exec("shift = 0.5\\ndef shifted(x): return x + shift", vars(other))

class Base:
    power = 2
    def __call__(self, x): return x * self.doubled
class Holder(Base):
    def __init__(self): self.scale, self.calls = 1.0, 0
    doubled = property(lambda self: 2 * self.scale)
class Slotted:
    __slots__ = ("bias",)
@dataclasses.dataclass
class Config:
    is_on: bool = True

def make_cell(value):
    def read(x): return x * value
    def write(new):
        nonlocal value
        value = new
    return read, write

holder, slotted, config, name = Holder(), Slotted(), Config(), "scale"
slotted.bias = 0.0
read_cell, write_cell = make_cell(1.0)
def with_default(x, by=1.0): return x * by
bound, activation = functools.partial(with_default, by=table[0]), np.sin
"""
TERMS = """
x * rate
x * table.sum()
x * row
x * weight
x * options["gain"]
x * sum(options["terms"])
x * queue[-1]
model(x)
other.shifted(x)
x * other.shift
holder(x)
x ** holder.power
x + slotted.bias
x if config.is_on else -x
x * getattr(holder, name)
read_cell(x)
with_default(x)
bound(x)
activation(x)
x * len(log)
x * holder.calls
""".strip().splitlines()
EFFECTS = ["log.append(1)", "holder.calls += 1", "x = x + rng.normal()", "row[0] += 0.25"]
CHANGES = """
rate = v
table[1, 2] = v
table *= 0.5
row[:] = v
table = np.full((2, 3), v)
weight.assign(np.full(3, v))
weight = ag.Tensor(np.full(3, v))
options["gain"] = v
options["terms"].append(v)
options = {"gain": v, "terms": []}
queue.append(v)
model.layers[0].bias.assign([v, v])
model.activations[0] = np.sin
other.shift = v
model = nn.MLP([3, 2, 3], "tanh", rng=int(9 * v), dtype=float)
holder.scale = v
Base.power = 3
holder.power = 1
Holder.doubled = v
holder = Holder()
slotted.bias = v
name = "power"
config.is_on = not config.is_on
write_cell(v)
with_default.__defaults__ = (v,)
activation = np.cos
bound.keywords["by"] = v
log.clear()
rng = np.random.default_rng(1)
pass
""".strip().splitlines()


def world(terms, effect):
    names = {"np": np, "ag": ag, "nn": nn, "__name__": __name__}
    names |= {module.__name__: module for module in (collections, dataclasses, functools, types)}
    exec(SOURCE, names)
    exec(f"def f(x):\n    {effect}\n    return {' + '.join(f'({t})' for t in terms)}", names)
    return names


def left_behind(names):
    draws = names["rng"].bit_generator.state
    return len(names["log"]), names["holder"].calls, names["row"].tolist(), draws


def differentiated(f):
    return lambda x: ag.value_and_grad(lambda x: np.sum(np.sin(f(x))))(x[0])


def looped(f):
    return lambda xs: np.stack([f(x) for x in xs])


# Each transform, and the plain program that it must equal.
WAYS = {
    "compile": (lambda f: ag.compile(looped(f)), looped),
    "compile of grad": (lambda f: ag.compile(differentiated(f)), differentiated),
    "vmap": (ag.vmap, looped),
    "checkpoint": (lambda f: differentiated(ag.checkpoint(f)), differentiated),
}


def numbers(result):
    parts = result if isinstance(result, tuple) else [result]
    return np.hstack([np.ravel(x.data if isinstance(x, ag.Tensor) else x) for x in parts])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", range(60))
def test_a_transform_equals_the_plain_function(seed, way):
    dice = random.Random(seed)
    terms, effect = dice.sample(TERMS, 5), dice.choice(EFFECTS) if seed % 4 == 3 else "pass"
    ours, twin = world(terms, effect), world(terms, effect)
    transformed, plain = WAYS[way][0](ours["f"]), WAYS[way][1](twin["f"])
    for _ in range(8):
        change, v = dice.choice(CHANGES), dice.random()
        for names in (ours, twin):
            names["v"] = v
            exec(change, names)
        for _ in range(dice.choice([1, 3, 4])):
            x = np.array([[dice.random() for _ in range(3)] for _ in range(2)])
            try:
                found = transformed(x)
            except (TypeError, ValueError, RuntimeError):
                assert effect != "pass" and not way.startswith("compile")  # it may refuse an effect
            else:
                assert_allclose(numbers(found), numbers(plain(x)), rtol=1e-12, err_msg=change)
            assert left_behind(ours) == left_behind(twin)
    if way.startswith("compile") and effect == "pass":
        for _ in range(40):
            transformed(x)
        assert is_replayed(transformed), transformed.source
