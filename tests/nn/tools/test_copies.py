"""A model as a function of its parameters."""

import dataclasses
import functools
import logging
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import autograd as ag
import nn
from nn.tools.copies import copy_model

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.random.default_rng(0).normal(size=(5, 2))


def loss_of(model):
    return lambda params, x=X: np.sum(nn.functional_call(model, params, x) ** 2)


def assert_stands_in_for_the_model(model, x=X):
    """With other values it gives what the model would with those, and the model stays as it is."""
    before = model.state_dict()
    params = {name: value + 0.5 for name, value in before.items()}
    value, gradients = ag.value_and_grad(loss_of(model))(params, x)
    assert_equal(model.state_dict(), before)
    assert all(p.grad is None for p in model.parameters())
    model.load_state_dict(params)
    expected = np.sum(model(x) ** 2)
    expected.backward()
    assert type(value) is np.ndarray
    assert_allclose(value, expected.item(), 1e-6)
    for name, p in model.named_parameters():
        assert_allclose(gradients[name], p.grad, 1e-5)


def test_our_own_layers():
    assert_stands_in_for_the_model(nn.MLP([2, 3, 1], rng=0))
    assert_stands_in_for_the_model(nn.RNN(2, 3, rng=0), X[None])


def test_tied_parameters():
    first, second = nn.Linear(2, 2, rng=0), nn.Linear(2, 2, rng=1)
    second.weight = first.weight
    assert_stands_in_for_the_model(nn.Sequential(first, nn.tanh, second, first))


class Plain:
    def __init__(self, layer):
        self.layer, self.lock = layer, threading.Lock()

    def apply(self, x):
        with self.lock:
            return self.layer(x)


def recursive(layer):
    def repeat(h, times=2):
        return repeat(layer(h), times - 1) if times else h

    return repeat


class Through:
    def __init__(self, layer):
        self.inner = types.SimpleNamespace(weights={"w": (layer.weight,)})

    def __call__(self, x):
        return x @ self.inner.weights["w"][0]


def weakly(layer):
    way = weakref.ref(layer)
    return lambda h: way()(h)


def in_a_property(layer):
    class Tied(nn.Module):
        weight = property(lambda self: layer.weight)

        def forward(self, x):
            return x @ self.weight

    return Tied()


def in_a_call(layer):
    class Tied:
        def __call__(self, x):
            return layer(x)

    return Tied()


WAYS = [
    in_a_property,
    in_a_call,
    lambda layer: lambda h: h @ layer.weight,
    lambda layer: lambda h, w=layer.weight: h @ w,
    lambda layer: eval("lambda h: layer(h)", {"layer": layer}),
    lambda layer: layer.forward,
    lambda layer: functools.partial(np.add, layer.bias),
    lambda layer: ag.grad(lambda h: np.sum(layer(h) ** 2)),
    Through,
    lambda layer: lambda h, *, w=layer.weight: h @ w,
    lambda layer: eval("lambda h: np.stack([layer(row) for row in h])", {"layer": layer, "np": np}),
    lambda layer: eval("lambda h: (lambda: inner(h))()", {"inner": lambda h: layer(h)}),
    recursive,
    ag.checkpoint,
    lambda layer: ag.vmap(lambda row: layer(row)),
    lambda layer: functools.partial(lambda h, parts: parts[0]["in"](h), parts=({"in": layer},)),
]


@pytest.mark.parametrize("reach", [*WAYS, lambda layer: Plain(layer).apply])
def test_a_parameter_that_is_also_reached_another_way(reach):
    layer = nn.Linear(2, 2, rng=0)
    assert_stands_in_for_the_model(nn.Sequential(layer, reach(layer)))


@pytest.mark.parametrize("reach", WAYS)
def test_a_copy_is_tied_within_itself_and_not_to_the_model(reach):
    layer = nn.Linear(2, 2, rng=0)
    model = nn.Sequential(layer, reach(layer))
    model.log = []
    twin, expected = copy_model(model), model(X).numpy()
    layer.weight.assign(np.zeros((2, 2)))
    assert_allclose(twin(X).numpy(), expected)
    twin(X).sum().backward()
    assert layer.weight.grad is None
    assert twin.log is not model.log


def test_a_forward_that_lists_its_parameters_or_closes_over_one():
    shift = nn.Parameter(1.0)

    class Penalised(nn.Module):
        def __init__(self):
            self.layer, self.shift, self.cycle = nn.Linear(2, 1, rng=0), shift, [self]

        def forward(self, x):
            return self.shifted(x) * shift + sum(np.sum(p**2) for p in self.parameters())

        def shifted(self, x):
            return self.layer(x) + shift

    assert_stands_in_for_the_model(Penalised())


@ag.no_grad()
def test_a_compiled_part_gets_the_values_too():
    layer = nn.Linear(2, 2, rng=0)
    model = nn.Sequential(layer, ag.compile(layer))
    model(X), model(X)
    assert nn.functional_call(model, {"0.weight": np.eye(2)}, X).tolist() == X.tolist()


def test_second_derivatives_and_compile():
    model = nn.MLP([2, 3, 1], "tanh", rng=0, dtype=float)
    params, gradient = model.state_dict(), ag.grad(loss_of(model))
    assert ag.gradcheck(loss_of(model), params, order=2)
    compiled = ag.compile(gradient)
    for scale in range(1, 5):
        scaled = {name: scale * value for name, value in params.items()}
        assert_equal(compiled(scaled), gradient(scaled))


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
def test_dropout_draws_anew_and_follows_the_mode(prepare):
    model = nn.MLP([2, 50, 1], dropout=0.5, rng=0)
    loss, params = prepare(loss_of(model)), model.state_dict()
    assert len({loss(params).item() for _ in range(4)}) == 4
    model.eval()
    assert loss(params).item() == np.sum(model(X) ** 2).item()


def test_threads_see_their_own_values():
    meeting = threading.Barrier(3, timeout=60)

    def meet(x):
        meeting.wait()
        return x

    model = nn.Sequential(meet, nn.Linear(1, 1, False), meet)
    model[1].weight.assign([[1]])
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(nn.functional_call, model, {"1.weight": [[w]]}, [1]) for w in (2, 3)]
        assert [model([1]).item(), *(job.result().item() for job in jobs)] == [1, 2, 3]


def test_errors_name_the_cause_and_leave_the_model():
    model = nn.Linear(2, 1)
    weight, before = model.weight, model.state_dict()
    for params, x, message in [
        ({"wieght": np.ones((1, 2))}, X, "wieght is not in the model"),
        ({"weight": np.ones(2)}, X, r"weight is \(2,\)"),
        ({"weight": np.ones((1, 2))}, X.T, "2 features"),
        ([np.ones((1, 2))], X, "a dict"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            nn.functional_call(model, params, x)
    assert model.weight is weight
    assert_equal(model.state_dict(), before)


def in_a_class(layer):
    class Shared:
        weight = layer.weight

    return lambda h: h @ Shared.weight


def by_proxy(layer):
    proxy = weakref.proxy(layer)
    return lambda h: proxy(h)


def in_a_view(layer):
    turned = layer.weight.T
    return lambda h: h @ turned


def in_a_cache(layer):
    weight = functools.cache(lambda: layer.weight)
    return lambda h: h @ weight()


def through_super(layer):
    class Base(nn.Module):
        def forward(self, x):
            return layer(x)

    class Child(Base):
        def forward(self, x):
            return 2 * super().forward(x)

    return Child()


def through_the_class(layer):
    class Tied(nn.Module):
        def forward(self, x):
            return Tied.apply(self, x)

        def apply(self, x):
            return layer(x)

    return Tied()


def in_a_python_module(layer):
    experiment = types.ModuleType("experiment")
    experiment.layer = layer
    return eval("lambda h: experiment.layer(h)", {"experiment": experiment})


OUT_OF_REACH = [in_a_class, in_a_python_module, by_proxy, in_a_view]
OUT_OF_REACH += [weakly, in_a_cache, through_super, through_the_class]


@pytest.mark.parametrize("reach", OUT_OF_REACH)
def test_a_way_that_a_copy_cannot_follow_is_refused(reach):
    layer = nn.Linear(2, 2, rng=0)
    model = nn.Sequential(layer, reach(layer))
    with pytest.raises(TypeError, match="cannot follow"):
        nn.functional_call(model, {"0.weight": np.eye(2)}, X)
    with pytest.raises(TypeError, match="cannot follow"):
        copy_model(model)


def test_a_method_may_close_over_a_weight_and_call_super():
    layer = nn.Linear(2, 2, rng=0)

    class Tied(nn.Linear):
        def forward(self, x):
            return super().forward(x) @ layer.weight

    assert_stands_in_for_the_model(nn.Sequential(layer, Tied(2, 2, rng=1)))


def test_a_field_may_have_the_name_of_a_global():
    scope = {"nn": nn, "dataclass": dataclasses.dataclass, "layer": nn.Linear(2, 2, rng=0)}
    source = """
@dataclass(frozen=True, slots=True)
class Helper:
    layer: nn.Linear
    weight = property(lambda self: self.layer.weight)
    def __call__(self, h): return h @ self.weight
"""
    exec(source, scope)  # with no source to read, the two names cannot be told apart
    assert_stands_in_for_the_model(nn.Sequential(scope["layer"], scope["Helper"](scope["layer"])))


def test_a_model_that_pickles_its_weights_as_numbers_is_refused():
    class Packed(nn.Linear):
        def __getstate__(self):
            return self.state_dict()

        def __setstate__(self, state):
            self.__init__(2, 2)
            self.load_state_dict(state)

    with pytest.raises(TypeError, match="__getstate__"):
        nn.functional_call(Packed(2, 2), {"weight": np.eye(2)}, X)


def test_two_buffers_that_are_one_scalar_cannot_part():
    model = nn.Sequential(nn.Linear(2, 2, rng=0), lambda h: h * model.low * model.high)
    model.low = model.high = np.float64(1)
    assert_allclose(nn.functional_call(model, {"low": 2, "high": 2}, X).data, 4 * model(X).data)
    with pytest.raises(TypeError, match="Make it an array"):
        nn.functional_call(model, {"low": 2}, X)


def test_a_logger_is_no_way_to_the_model():
    model, handler = nn.Linear(2, 2, rng=0), logging.Handler()
    model.log = logging.Logger("model")
    model.log.addHandler(handler)
    handler.kernel = weakref.ref(model)  # as in a notebook
    assert_stands_in_for_the_model(model)


def test_the_users_globals_stay_as_they_are():
    scope = {"nn": nn, "encoder": (encoder := nn.Linear(2, 2, rng=0))}
    model = eval("nn.Sequential(encoder, lambda h: h @ encoder.weight)", scope)
    assert_stands_in_for_the_model(model)
    assert scope["encoder"] is encoder


def test_a_function_still_writes_to_the_users_globals():
    scope = {"calls": 0}
    exec("def tie(w):\n def f(h):\n  global calls; calls += 1; return h @ w\n return f", scope)
    layer = nn.Linear(2, 2, rng=0)
    nn.functional_call(nn.Sequential(layer, scope["tie"](layer.weight)), {}, X)
    nn.functional_call(nn.Sequential(layer, scope["tie"](layer.weight)), {"0.weight": np.eye(2)}, X)
    assert scope["calls"] == 2


def test_a_buffer_that_is_given_gets_its_gradient():
    class Scaled(nn.Module):
        def __init__(self):
            self.w, self.shift, self.scale = nn.Parameter(1.0), np.zeros(2), ag.Tensor(1.0)

        def forward(self, x):
            return self.w * (x - self.shift) * self.scale

    params = {"w": np.array(2.0), "shift": np.ones(2), "scale": np.array(3.0)}
    value, gradients = ag.value_and_grad(loss_of(Scaled()))(params, np.full(2, 2.0))
    assert value == 72
    assert_equal(gradients, {"w": 72, "shift": [-72, -72], "scale": 48})
    assert ag.gradcheck(lambda params: loss_of(Scaled())(params), params, order=2)
    stacked = {name: np.stack([x, x]) for name, x in params.items()}
    mapped = ag.vmap(lambda params: loss_of(Scaled())(params, np.full(2, 2.0)))
    assert_equal(ag.grad(lambda params: mapped(params).sum())(stacked)["shift"], -72)


@pytest.mark.parametrize("kind", [np.array, ag.Tensor])
def test_forward_may_update_a_buffer_that_is_given(kind):
    class Centred(nn.Module):
        def __init__(self):
            self.mean = kind(np.zeros(2))

        def forward(self, x):
            self.mean *= 0.5
            self.mean[...] += 0.5 * x.mean(0)
            return x - self.mean

    model, params = Centred(), {"mean": np.ones(2)}
    assert ag.gradcheck(loss_of(model), params)
    assert (params["mean"].tolist(), model.mean.tolist()) == ([1, 1], [0, 0])


def test_a_buffer_that_is_assigned_to_has_no_gradient():
    model = nn.Sequential(nn.Linear(2, 2, rng=0), lambda h: model.calls.assign(1.0) or h)
    model.calls = ag.Tensor(0.0)
    nn.functional_call(model, model.state_dict(), X)
    assert model.calls.item() == 0
    with pytest.raises(TypeError, match="only the parameters"):
        ag.grad(loss_of(model))(model.state_dict())
    params = {name: p.numpy() for name, p in model.named_parameters()}
    assert ag.gradcheck(loss_of(model), params)


def test_all_else_is_shared_with_the_model():
    layer, log = nn.Linear(2, 2, rng=0), []
    model = nn.Sequential(layer, lambda h: log.append(len(h)) or h @ layer.weight)
    nn.functional_call(model, {"0.weight": np.eye(2)}, X).sum().backward()
    assert (log, layer.bias.grad.tolist(), layer.weight.grad) == ([5], [5, 5], None)
