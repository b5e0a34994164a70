"""Layers, activations and losses give under `vmap` what they give in a loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
from nn.activations import ACTIVATIONS
from nn.losses import LOSSES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

rng = np.random.default_rng(0)
Z, SHARES = rng.normal(size=(5, 2, 3)), rng.uniform(size=(5, 2, 3))
LABELS = rng.integers(3, size=(5, 2))


def assert_maps(f, *batches):
    """In its values, in each sample's gradient, and in the gradient of the whole batch."""

    def total(*args):
        return np.sum(np.sin(f(*args)))

    samples = list(zip(*batches, strict=True))
    values = np.stack([f(*sample) for sample in samples])
    assert_allclose(ag.stop_gradient(ag.vmap(f)(*batches)), ag.stop_gradient(values), 1e-6)
    gradients = np.stack([ag.stop_gradient(ag.grad(total)(*sample)) for sample in samples])
    compiled = ag.compile(ag.vmap(ag.grad(total)))
    for found in (
        ag.vmap(ag.grad(total)),
        ag.grad(lambda *args: ag.vmap(total)(*args).sum()),
        *[ag.no_grad()(compiled)] * 3,
    ):
        assert_allclose(ag.stop_gradient(found(*batches)), gradients, 1e-6, 1e-12)


@pytest.mark.parametrize("f", [*ACTIVATIONS.values(), nn.logsumexp, lambda z: nn.softmax(z, 0)])
@pytest.mark.parametrize("z", [Z, Z[:, 0]])
def test_activations(f, z):
    assert_maps(f, z)


@pytest.mark.parametrize("f", [nn.sigmoid, nn.leaky_relu, nn.elu])
def test_a_slope_for_each_sample(f):
    assert_maps(lambda slope: f(Z[0], slope), SHARES[:, 0, 0])


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("rows", [slice(None), 0])
@pytest.mark.parametrize(
    ("loss", "y"),
    [*((loss, SHARES) for loss in LOSSES), (nn.cross_entropy, LABELS), (nn.nll_loss, LABELS)],
)
def test_losses(loss, y, rows, reduction):
    rows = slice(None) if loss is nn.quadratic_loss else rows  # it refuses a vector
    z, y = Z[:, rows] - 3 * (loss is nn.nll_loss), y[:, rows]
    assert_maps(lambda z, y: loss(z, y, reduction), z, y)
    assert_maps(lambda z: loss(z, y[0], reduction), z)
    assert_maps(lambda scale, y: scale * loss(z[0], y, reduction), Z[:, 0, 0], y)


@pytest.mark.parametrize("rows", [slice(None), 0])
@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
def test_labels_that_all_samples_share(rows, prepare):
    z, y = Z[:, rows], np.array(LABELS[0, rows])
    losses = [nn.cross_entropy(sample, y).item() for sample in z]
    of_each = prepare(ag.vmap(nn.cross_entropy, (0, None)))
    of_first = prepare(ag.vmap(lambda k, y: k * nn.cross_entropy(z[0], y), (0, None)))
    for _ in range(3):
        assert_allclose(of_each(z, y), losses)
        assert_allclose(of_first(np.arange(2.0), y), [0, losses[0]])


def test_targets_are_still_checked():
    with pytest.raises(ValueError, match="label -1"):
        ag.vmap(nn.cross_entropy)(Z, LABELS - 1)
    with pytest.raises(ValueError, match="from 0 to 1"):
        ag.vmap(nn.binary_cross_entropy_with_logits)(Z, Z)


MODELS = [
    (lambda seed: nn.MLP([3, 4, 2], "tanh", rng=seed, dtype=float), Z[:, 0]),
    (lambda seed: nn.Linear(3, 2, bias=False, rng=seed, dtype=float), Z),
    (lambda seed: nn.RNN(3, 4, rng=seed, dtype=float), Z[:, None]),
    (lambda seed: nn.Perceptron([1, -2, seed], 0.5), Z[:, 0]),
]


@pytest.mark.parametrize(("make", "x"), MODELS)
def test_layers(make, x):
    assert_maps(make(0), x)


@pytest.mark.parametrize(("make", "x"), MODELS)
def test_an_ensemble(make, x):
    members = [make(seed) for seed in range(3)]
    stacked = ag.tree_map(lambda *w: np.stack(w), *[member.state_dict() for member in members])
    found = ag.vmap(lambda params: nn.functional_call(members[0], params, x[0]))(stacked)
    assert_allclose(found, [member(x[0]).data for member in members])


def test_the_gradient_of_each_sample():
    model = nn.MLP([3, 4, 3], rng=0)

    def loss(params, x, y):
        return nn.cross_entropy(nn.functional_call(model, params, x), y)

    found = ag.vmap(ag.grad(loss), (None, 0, 0))(model.state_dict(), Z[:, 0], LABELS[:, 0])
    for i in range(len(Z)):
        model.zero_grad()
        nn.cross_entropy(model(Z[i, 0]), LABELS[i, 0]).backward()
        for name, p in model.named_parameters():
            assert found[name].dtype == np.float32
            assert_allclose(found[name][i], p.grad, atol=1e-6)


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
@pytest.mark.parametrize("is_mapped", [True, False])
def test_dropout_draws_a_mask_for_each_sample(is_mapped, prepare):
    dropout = nn.Dropout(0.5, rng=0)

    def total(x):
        return np.sum(dropout(x) if is_mapped else x * dropout(np.ones(64)))

    f = prepare(ag.vmap(ag.vmap(ag.value_and_grad(total))))
    values, masks = map(np.stack, zip(*[f(np.ones((2, 3, 64))) for _ in range(4)], strict=True))
    assert len(np.unique(masks.reshape(-1, 64), axis=0)) == 4 * 2 * 3
    assert_array_equal(values, masks.sum(-1))
