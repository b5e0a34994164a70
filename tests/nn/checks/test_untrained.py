"""Each weight is trained, left out on purpose, or refused before the first step."""

import collections
import copy
import dataclasses
import functools
import gc
import types
import weakref

import numpy as np
import pytest
from numpy.testing import assert_equal

import autograd as ag
import nn

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).normal(size=(8, 2))
GLOBAL = nn.Linear(2, 2, rng=0)


def by_hand(model, optimizer, prepare=nn.identity):
    @prepare
    def step():
        optimizer.zero_grad()
        nn.mse_loss(model(X), X).backward()
        optimizer.step()

    for _ in range(4):
        step()


def by_fit(model, optimizer):
    nn.fit(model, X, X, loss=nn.mse_loss, optimizer=optimizer, epochs=4)


LOOPS = pytest.mark.parametrize(
    "loop", [by_hand, functools.partial(by_hand, prepare=ag.compile), by_fit]
)


@dataclasses.dataclass(slots=True)
class Holder:
    layer: nn.Module


@pytest.mark.parametrize(
    "hide",
    [
        lambda layer: {layer},
        lambda layer: collections.deque([layer]),
        lambda layer: collections.UserDict(a=layer),
        lambda layer: types.SimpleNamespace(layers=[layer]),
        lambda layer: [Holder(layer)],
        lambda layer: np.array([layer]),
        lambda layer: lambda x: layer(x),
        lambda layer: layer.forward,
        lambda layer: functools.partial(np.add, layer.weight),
        ag.checkpoint,
    ],
)
def test_a_layer_that_parameters_cannot_see_is_refused(hide, tmp_path):
    model, layer = nn.Module(), nn.Linear(1, 1)
    model.part = hide(layer)
    for call in (model.parameters, model.parameters, lambda: nn.save(model, tmp_path / "w")):
        with pytest.raises(TypeError, match=r"Module\.part.* cannot see"):
            call()
    model.layer = layer
    assert len(model.parameters()) == 2


def test_a_layer_in_the_class_is_refused():
    class Model(nn.Module):
        layer = nn.Linear(1, 1)

    with pytest.raises(TypeError, match=r"Model\.layer"):
        Model().parameters()


@pytest.mark.parametrize(
    "make",
    [
        lambda: ag.Tensor(1.0, requires_grad=True),
        lambda: 0.01 * nn.Parameter(1.0),
        lambda: [nn.Parameter([[1.0, 2.0]]).T],
    ],
)
def test_a_tensor_in_a_parameters_place_is_refused(make):
    model = nn.Module()
    model.gain = make()
    with pytest.raises(TypeError, match=r"Module\.gain .* nn\.Parameter"):
        model.parameters()


class Lazy(nn.Module):
    def __init__(self, keeps):
        self.first, self.second, self.keeps = nn.Linear(2, 2, rng=0), None, keeps

    def forward(self, x):
        second = self.second or nn.Linear(2, 2, rng=1)
        if self.keeps:
            self.second = second
        return second(self.first(x))


def made_before(change):
    model, spare = nn.Sequential(nn.Linear(2, 2, rng=0), nn.Linear(2, 2, rng=1)), nn.Linear(2, 2)
    optimizer = nn.SGD(model.parameters(), 0.1)
    change(model.layers, spare)
    return model, optimizer


def with_sgd(model):
    return model, nn.SGD(model.parameters(), 0.1)


@LOOPS
@pytest.mark.parametrize(
    "slip",
    [
        lambda: with_sgd(Lazy(keeps=True)),
        lambda: with_sgd(Lazy(keeps=False)),
        lambda: with_sgd(nn.Sequential(nn.Linear(2, 2), lambda h: GLOBAL(h))),
        lambda: made_before(lambda layers, spare: layers.__setitem__(1, spare)),
        lambda: made_before(lambda layers, spare: layers.append(copy.deepcopy(spare))),
        lambda: made_before(lambda layers, spare: setattr(layers[1], "weight", spare.weight)),
    ],
)
def test_a_weight_that_the_optimizer_never_saw_is_refused_before_a_step(slip, loop):
    model, optimizer = slip()
    first = model.parameters()[0]
    before = first.tolist()
    with pytest.raises(ValueError, match="would never be trained"):
        loop(model, optimizer)
    assert first.tolist() == before


@LOOPS
def test_a_layer_that_is_replaced_between_steps(loop):
    model, optimizer = with_sgd(nn.MLP([2, 3, 2], rng=0))
    loop(model, optimizer)
    model.layers[1] = head = nn.Linear(3, 2, rng=1)
    with pytest.raises(ValueError, match="would never be trained"):
        loop(model, optimizer)
    before = head.weight.tolist()
    loop(*with_sgd(model))
    assert head.weight.tolist() != before


@LOOPS
@pytest.mark.parametrize(
    "choose",
    [
        lambda model: model[1].parameters(),
        lambda model: model.parameters()[2:],
        lambda model: [model[1].weight, model[1].bias],
        lambda model: (
            [setattr(p, "requires_grad", False) or p for p in model[0].parameters()]
            + model[1].parameters()
        ),
    ],
)
def test_only_the_head_may_be_trained(choose, loop):
    model = nn.Sequential(nn.Linear(2, 2, rng=0), nn.Linear(2, 2, rng=1))
    body, head = model[0].state_dict(), model[1].weight.tolist()
    loop(model, nn.SGD(choose(model), 0.1))
    assert_equal(model[0].state_dict(), body)
    assert model[1].weight.tolist() != head


def test_fit_sees_a_replaced_layer_though_the_optimizer_was_made_from_parts():
    model = nn.MLP([2, 3, 2])
    optimizer = nn.SGD([p for layer in model.layers for p in layer.parameters()], 0.1)
    model.layers[1] = nn.Linear(3, 2)
    with pytest.raises(ValueError, match=r"layers\.1\.weight.* never be trained"):
        by_fit(model, optimizer)


def test_a_later_layer_may_have_an_optimizer_of_its_own():
    model, optimizer = made_before(lambda layers, spare: layers.append(spare))
    other, before = nn.SGD(model[2].parameters(), 0.1), model[2].weight.tolist()
    by_hand(model, optimizer)
    other.step()
    assert model[2].weight.tolist() != before
    with pytest.raises(ValueError, match=r"2\.weight .* never be trained"):
        by_fit(model, optimizer)


@LOOPS
def test_a_later_copy_that_the_model_does_not_use_is_no_slip(loop):
    model, optimizer = with_sgd(nn.MLP([2, 2], rng=0))
    model.average = copy.deepcopy(model.layers[0])
    loop(model, optimizer)
    assert model.average.weight.tolist() != model.layers[0].weight.tolist()


class Curious(nn.Module):
    """All that it holds beside its parameters is harmless."""

    def __init__(self):
        self.encoder = nn.Linear(2, 2, rng=0)
        self.transposed = self.encoder.weight.T
        self.part = nn.Sequential(nn.Linear(2, 2, rng=1), lambda h: self.squash(h))

    def squash(self, h):
        return np.tanh(h)

    def forward(self, x):
        x = ag.Tensor(x, requires_grad=True)
        return self.part[:](self.encoder(x)) @ self.transposed.T


@LOOPS
def test_views_inputs_and_ways_back_to_the_model_are_no_weights(loop):
    model = Curious()
    before = model.transposed.tolist()
    assert len(model.part.parameters()) == 2
    loop(*with_sgd(model))
    assert model.encoder.weight.T.tolist() == model.transposed.tolist() != before


def test_an_activation_that_is_kept_is_no_weight():
    model = nn.Linear(2, 2)
    model.last = model(ag.Tensor(X, requires_grad=True))
    assert len(model.parameters()) == 2


def test_an_input_that_needs_a_gradient_is_no_weight():
    (model, optimizer), x = with_sgd(nn.Linear(2, 2)), nn.Parameter(X)
    model(x).sum().backward()
    optimizer.step()
    assert model.bias.tolist() == pytest.approx([-0.8, -0.8])


def test_the_notes_keep_no_model_or_optimizer_alive():
    model, optimizer = with_sgd(nn.Linear(2, 2))
    model.optimizer = optimizer
    by_hand(model, optimizer)
    alive = weakref.ref(model), weakref.ref(optimizer)
    del model, optimizer
    gc.collect()
    assert [each() for each in alive] == [None, None]


class Scaled(nn.Module):
    def __init__(self, scale_from):
        self.layer, self.log_scale = nn.Linear(2, 2, rng=0), nn.Parameter(np.zeros(2))
        self.parameters()
        self.scale = scale_from(self.log_scale)

    def forward(self, x):
        self.latest = self.layer(x) * self.scale
        return self.latest


@LOOPS
@pytest.mark.parametrize("scale_from", [np.exp, lambda _: 2 * nn.Parameter(1.0)])
def test_a_value_that_was_computed_once_is_refused(loop, scale_from):
    model = Scaled(scale_from)
    before = model.layer.state_dict()
    with pytest.raises(ValueError, match="scale, which was computed once"):
        loop(model, nn.SGD(model.parameters(), 0.1))
    assert_equal(model.layer.state_dict(), before)


@pytest.mark.parametrize("loop", [by_hand, by_fit])
@pytest.mark.parametrize("scale_from", [lambda p: p[::-1], lambda p: np.exp(p).detach()])
def test_a_view_a_constant_and_a_kept_output_are_not_stale(loop, scale_from):
    model = Scaled(scale_from)
    before = nn.mse_loss(model(X), X).item()
    loop(model, nn.SGD(model.parameters(), 0.1))
    assert nn.mse_loss(model(X), X).item() < before
