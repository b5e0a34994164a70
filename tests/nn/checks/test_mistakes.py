"""A silent mistake is refused or gets advice, and a correct program hears nothing."""

import contextlib

import numpy as np
import pytest

import autograd as ag
import nn

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X = np.random.default_rng(0).normal(size=(64, 2))
y = (X[:, 0] > 0).astype(int)
Z = ag.Tensor(X, requires_grad=True)
SHARES = np.exp(X) / np.exp(X).sum(1, keepdims=True)
own_sigmoid = ag.primitive(lambda z: 1 / (1 + np.exp(-z)), lambda g, out, z: g * out * (1 - out))
bce = nn.binary_cross_entropy_with_logits


def fit(model, loss, y=y, lr=0.05, **options):
    optimizer = nn.SGD(model.parameters(), lr)
    return nn.fit(model, X, y, loss=loss, optimizer=optimizer, epochs=3, rng=0, **options)


def step_twice():
    optimizer = nn.Adam([nn.Parameter(1.0)])
    optimizer.step(), optimizer.step()


def squashed(n, activation):
    return nn.MLP([2, 4, n], output_activation=activation, rng=0)


MISTAKES = [
    (lambda: nn.accuracy(SHARES[:, 0], y), "threshold=0.5"),
    (lambda: nn.accuracy(nn.sigmoid(-Z[:, :1]), y), "threshold=0.5"),
    (lambda: nn.cross_entropy(nn.softmax(Z), y), "takes logits"),
    (lambda: nn.cross_entropy(nn.sigmoid(Z), y), "takes logits"),
    (lambda: nn.cross_entropy(SHARES, y), "takes logits"),
    (lambda: nn.cross_entropy(SHARES, nn.one_hot(y, 2)), "takes logits"),
    (lambda: bce(nn.sigmoid(X[:, 0]), y), "takes logits"),
    (lambda: ag.compile(lambda z: bce(nn.sigmoid(z), y))(Z[:, 0].detach()), "takes logits"),
    (lambda: bce(nn.sigmoid(Z)[:, 0], y), "takes logits"),
    (lambda: bce(nn.sigmoid(Z[:, :1]).reshape(-1), y), "takes logits"),
    (lambda: nn.nll_loss([[0.25, 0.75]], [1]), "log_softmax"),
    (lambda: bce(y, nn.sigmoid(Z[:, 0])), "swapped"),
    (lambda: fit(squashed(2, "softmax"), nn.cross_entropy, validation=(X, y)), "takes logits"),
    (lambda: fit(squashed(2, "softmax"), nn.nll_loss, compile=False), "log_softmax"),
    (lambda: fit(squashed(1, "sigmoid"), bce, validation=(X, y)), "takes logits"),
    (lambda: fit(squashed(1, lambda z: 1 / (1 + np.exp(-z[:, 0]))), bce), "takes logits"),
    (lambda: fit(squashed(1, lambda z: nn.sigmoid(z)), bce), "takes logits"),
    (lambda: bce(SHARES[:, 0], y), "takes logits"),
    (lambda: bce(Z[:2, 0].sigmoid(), y[:2]), "takes logits"),
    (lambda: bce((1 + np.tanh(Z[:2, 0])) / 2, y[:2]), "takes logits"),
    (lambda: bce(np.exp(Z[:2, 0]) / (1 + np.exp(Z[:2, 0])), y[:2]), "takes logits"),
    (lambda: bce(np.clip(Z[:2, 0], 0.1, 0.9), y[:2]), "takes logits"),
    (lambda: nn.cross_entropy(np.exp(nn.log_softmax(Z[0])), 1), "takes logits"),
    (lambda: nn.cross_entropy(np.exp(Z[0]) / np.exp(Z[0]).sum(), 1), "takes logits"),
    (lambda: nn.accuracy([0.6, 0.1], [1, 0]), "threshold=0.5"),
    (lambda: nn.nll_loss(Z, y), "raw logits to cross_entropy"),
    (lambda: fit(nn.MLP([2, 4, 2], rng=0), nn.nll_loss), "raw logits to cross_entropy"),
    (lambda: bce(own_sigmoid(Z[:4] / 9)[:, 0], y[:4]), "takes logits"),
    (lambda: ag.grad(lambda z: bce(nn.sigmoid(z), 1))(0.5), "takes logits"),
    (step_twice, "no parameter has a gradient"),
    (lambda: fit(nn.Linear(2, 1, rng=0), nn.mse_loss, lr=1.5), "learning rate"),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES)
def test_a_mistake_warns_once_at_the_users_line(mistake, message):
    with pytest.warns(UserWarning, match=message) as caught:
        mistake()
    assert [warning.filename for warning in caught] == [__file__]


def test_correct_programs_stay_quiet():
    assert nn.accuracy(nn.sigmoid(Z[:, 0]), y, threshold=0.5) == 1
    assert nn.accuracy(nn.Perceptron([1, 0], 0)(X), y) == 1
    assert nn.accuracy(nn.softmax(Z), y) == nn.accuracy(Z, y)
    nn.cross_entropy(nn.log_softmax(Z), y)
    nn.cross_entropy([[0.2, 0.8]], [1])
    nn.cross_entropy(Z, nn.softmax(2 * Z))  # a teacher's probabilities
    bce(SHARES[:8, 0], y[:8])  # a few logits that happen to be small
    bce(abs(Z[:, 0]) / 9, y)
    bce(np.linspace(0.3, 0.9, 64), y)
    bce(np.linspace(0.1, 0.7, 64), y)
    bce(1.0 * y, y)
    ag.grad(bce)(np.array([0.3, 0.6]), [0, 1])
    ag.grad(nn.cross_entropy)(np.array([[0.3, 0.6]]), [0])
    ag.grad(lambda x: bce(np.average(x, weights=[1, 2]), 1))(np.array([0.3, 0.6]))
    bce(0.5 + Z[:, 0] / 1000, y)
    nn.accuracy([0.6, 0.1], [1, 1])
    nn.nll_loss(np.log(nn.softmax(99 * Z) + 1e-6), y)
    nn.quadratic_loss(Z[0], X[1], "sum")
    nn.quadratic_loss(Z[0, :1], X[1, :1])
    fit(squashed(1, lambda z: z[:, 0]), nn.quadratic_loss)
    fit(squashed(1, "sigmoid"), nn.mse_loss)
    small = squashed(1, lambda z: z[:, 0])
    small.load_state_dict({name: np.full_like(w, 0.1) for name, w in small.state_dict().items()})
    fit(small, bce)
    for loss in (lambda p, y: np.mean((p[:, 0] - y) ** 2), lambda p, y: (p.mean() - y.mean()) ** 2):
        fit(nn.Linear(2, 1, rng=0), loss)


def test_the_search_for_probabilities_calls_no_primitive_again():
    calls = []
    noted = ag.primitive(lambda z: calls.append(z) or z, lambda g, *_: g)
    bce(noted(ag.Tensor(SHARES[:8, 0], requires_grad=True)), y[:8])
    assert len(calls) == 1


def test_an_easy_first_batch_is_no_divergence():
    model = nn.Linear(2, 1)
    model.weight.assign([[0, 0]])
    history = fit(model, nn.mse_loss, np.arange(64) // 32 * 9, 1e-3, order="round_robin")
    assert history.train_loss[-1] > 30  # and the first batch's was 0


@pytest.mark.parametrize(
    "swapped",
    [
        lambda: nn.cross_entropy(y, Z),
        lambda: nn.cross_entropy(y[:, None], Z),
        lambda: nn.nll_loss(nn.one_hot(y, 2), nn.log_softmax(Z)),
        lambda: bce(y, Z[:, 0]),
        lambda: nn.accuracy(y, Z),
        lambda: nn.accuracy(y, Z[:, 0] / 9),
    ],
)
def test_swapped_arguments_are_named(swapped):
    with pytest.raises(ValueError, match="swapped"):
        swapped()


@pytest.mark.parametrize(
    "put",
    [
        lambda model, w: model.weight.assign(w),
        lambda model, w: model.load_state_dict({"weight": w}),
        lambda model, w: setattr(model, "weight", w),
        lambda model, w: setattr(model, "weight", nn.Parameter(w)),
    ],
)
def test_differentiating_by_weights_that_were_put_in_points_to_functional_call(put):
    model = nn.Linear(2, 1, bias=False)

    def loss(w):
        put(model, w)
        return model(X).sum()

    with pytest.raises(TypeError, match="functional_call"):
        ag.grad(loss)(np.ones((1, 2)))


def test_weights_may_come_from_a_model_or_from_each_other():
    model = nn.Sequential(nn.Linear(2, 2, False, rng=0), nn.Linear(2, 2, False, rng=1))
    first, second = model.state_dict().values()
    swapped = {"0.weight": model[1].weight, "1.weight": model[0].weight}
    with pytest.raises(TypeError, match="detach"):
        model.load_state_dict(swapped)
    with ag.no_grad():
        model.load_state_dict(swapped)
    model(X).sum().backward()
    assert [p.tolist() for p in model.parameters()] == [second.tolist(), first.tolist()]


@pytest.mark.parametrize(
    "use",
    [
        lambda t: nn.step(X, t),
        lambda t: nn.Dropout(t),
        lambda t: nn.SGD([Z], t),
        lambda t: nn.Adam([Z], weight_decay=t),
        lambda t: nn.mse_loss(X[0], [t, t]),
        lambda t: nn.predict(nn.Linear(2, 1), t * X),
        lambda t: nn.batches(t * X, y, 8),
    ],
)
def test_a_tensor_that_can_get_no_gradient_is_refused(use):
    with pytest.raises(TypeError, match=r"drop .* gradient"):
        use(ag.Tensor(0.5, requires_grad=True))


def one_column(seed=0):
    return nn.Linear(2, 1, rng=seed)


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(
    ("model", "loss", "targets"),
    [
        (one_column, lambda p, y: np.mean((p - y) ** 2), y),
        (one_column, lambda p, y: np.maximum(0, 1 - y * p).mean(), y),
        (one_column, lambda p, y: np.where(y == 1, p, -p).mean(), y),
        (lambda: squashed(1, lambda z: z[:, 0]), lambda p, y: abs(y - p).mean(), y[:, None]),
        (lambda: squashed(1, lambda z: (z, z)), lambda p, y: abs(y - p[1]).mean(), y),
    ],
)
def test_a_loss_that_broadcasts_is_refused_before_the_first_step(model, loss, targets, compile):
    model = model()
    before = model.state_dict()
    with pytest.raises(ValueError, match=r"broadcasts \(32, 1\) against \(32,\)"):
        fit(model, loss, targets, compile=compile)
    np.testing.assert_equal(model.state_dict(), before)


def test_a_loss_may_broadcast_in_validation_no_more_than_in_training():
    with pytest.raises(ValueError, match="broadcasts"):
        fit(one_column(), lambda p, y: abs(p - y).mean(), y[:, None], validation=(X, y))


@pytest.mark.parametrize(
    "loss",
    [
        lambda p, y: np.mean((p - y[None, :]) ** 2),
        lambda p, y: np.mean((y[:, None] > y) * nn.softplus(p[:, 0] - p)),
    ],
)
def test_a_loss_over_all_pairs_trains(loss):
    losses = fit(one_column(), loss, batch_size=None).train_loss
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(("growth", "warns"), [(2.8, False), (3.2, True)])
def test_divergence_begins_at_three_times_the_first_loss(growth, warns):
    model, ones = nn.Linear(1, 1, False, dtype=float), np.ones((4, 1))
    model.weight.assign([[10]])
    optimizer = nn.SGD(model.parameters(), (1 + growth**0.5) / 2)  # overshoots by that factor
    options = {"loss": nn.mse_loss, "optimizer": optimizer, "epochs": 2}
    options["schedule"] = lambda epoch, lr=optimizer.lr: 0 if epoch else lr
    told = pytest.warns(UserWarning, match="from 100 to 320,")
    with told if warns else contextlib.nullcontext():
        history = nn.fit(model, ones, 0 * ones, **options)
    assert history.train_loss == pytest.approx([100, 100 * growth])
    assert model.weight.item() ** 2 == pytest.approx(100 * growth)
