"""What a module lists, and how it is copied."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nn

rng = np.random.default_rng(0)
Z, WEIGHTS, LABELS = rng.normal(size=(3, 4)), rng.uniform(0.1, 0.9, (3, 4)), np.array([3, 0, 1])


def test_a_parameter_cannot_be_replaced_by_plain_values():
    with pytest.raises(TypeError, match=r"weight\.assign"):
        nn.Linear(1, 1).weight = np.ones((1, 1))


def test_a_new_parameter_cuts_no_gradient():
    w = nn.Parameter([1.0, 2.0])
    with pytest.raises(TypeError, match="detach"):
        nn.Parameter(2 * w)
    assert nn.Parameter((2 * w).detach()).tolist() == nn.Parameter(2 * w, False).tolist() == [2, 4]


def test_setting_the_mode_reaches_the_modules_inside():
    model = nn.MLP([4, 9, 2], dropout=0.5)
    model.training = False
    assert_array_equal(model(Z).data, nn.predict(model, Z))


def test_a_shared_parameter_is_listed_and_stepped_once():
    first, second = nn.Linear(1, 1, False), nn.Linear(1, 1, False)
    second.weight = first.weight
    first.weight.assign([[3.0]])
    model = nn.Sequential(first, second, first)
    assert [name for name, _ in model.named_parameters()] == ["0.weight"]
    model([1.0]).backward()
    nn.SGD([first.weight, second.weight], 1.0).step()
    assert first.weight.item() == 3 - 27


def test_parameters_are_found_in_containers():
    class Model(nn.Module):
        def __init__(self):
            self.heads = {"a": [nn.Linear(1, 1, False)], "b": (nn.Parameter(1.0),)}
            self.itself = self

    assert list(Model().state_dict()) == ["heads.a.0.weight", "heads.b.0"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_models_copy_whole(clone):
    hidden = nn.MLP([4, 5, 2], "elu", dropout=0.5, rng=0)
    model = nn.Sequential(hidden, nn.softmax, nn.Linear(2, 2, rng=0))
    model(Z).sum().backward()
    twin = clone(model)
    assert_array_equal(twin(Z).data, model(Z).data)
    twin.eval()(Z).sum().backward()
    assert model.training
    for p, q in zip(model.parameters(), twin.parameters(), strict=True):
        assert not np.shares_memory(p.data, q.data)
        assert not np.array_equal(p.grad, q.grad)


def test_every_public_name_and_method_has_a_docstring():
    for name in nn.__all__:
        public = getattr(nn, name)
        assert public.__doc__, name
        for kind in getattr(public, "__mro__", ()):
            for key, member in vars(kind).items() if kind.__module__.startswith("nn") else ():
                if key[0] != "_" and (callable(member) or isinstance(member, property)):
                    assert member.__doc__, f"{name}.{key}"
