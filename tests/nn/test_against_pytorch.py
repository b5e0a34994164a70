"""PyTorch as a second oracle for activations, losses, layers, optimizers and checkpoints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn

rng = np.random.default_rng(0)
Z, LABELS, WEIGHTS = 3 * rng.normal(size=(5, 4)), rng.integers(0, 4, 5), rng.random((5, 4))


def agree(torch, ours, theirs, x):
    """Values, gradients and Hessians of a weighted sum of the outputs."""
    w = np.cos(np.arange(ours(ag.Tensor(x)).size))
    mine = lambda x: np.ravel(ours(x)) @ w  # noqa: E731
    other = lambda x: theirs(x).ravel() @ torch.tensor(w)  # noqa: E731
    t, F = torch.tensor(x), torch.autograd.functional
    assert_allclose(ours(ag.Tensor(x)).data, theirs(t).numpy(), atol=1e-12, strict=True)
    assert_allclose(ag.grad(mine)(x), F.jacobian(other, t), atol=1e-12)
    assert_allclose(ag.hessian(mine)(x), F.hessian(other, t), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *((name, ()) for name in ("sigmoid", "tanh", "relu", "leaky_relu", "elu", "softplus")),
        ("leaky_relu", (0.2,)),
        ("elu", (2.0,)),
        *((name, (axis,)) for name in ("softmax", "log_softmax", "logsumexp") for axis in (0, -1)),
    ],
)
def test_activations(torch, name, args):
    theirs = getattr(torch.nn.functional, name, None) or getattr(torch, name)
    agree(torch, lambda x: getattr(nn, name)(x, *args), lambda x: theirs(x, *args), Z)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("mse_loss", WEIGHTS),
        ("cross_entropy", LABELS),
        ("cross_entropy", WEIGHTS),
        ("nll_loss", LABELS),
        ("binary_cross_entropy_with_logits", WEIGHTS),
    ],
)
@pytest.mark.filterwarnings("ignore:nll_loss takes log-probabilities")
def test_losses(torch, name, target, reduction):
    theirs = getattr(torch.nn.functional, name)
    agree(
        torch,
        lambda z: getattr(nn, name)(z, target, reduction),
        lambda z: theirs(z, torch.tensor(target), reduction=reduction),
        Z,
    )


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_rnn(torch, activation):
    ours = nn.RNN(3, 4, activation, rng=0, dtype=float)
    ours.bias.assign(Z[0])
    theirs = torch.nn.RNN(3, 4, nonlinearity=activation, batch_first=True, dtype=torch.float64)
    values = [*ours.state_dict().values(), np.zeros(4)]
    theirs.load_state_dict(dict(zip(theirs.state_dict(), map(torch.tensor, values), strict=True)))
    theirs.requires_grad_(False)
    h0, x = Z[:2], np.random.default_rng(0).normal(size=(2, 5, 3))
    with ag.no_grad():
        agree(torch, lambda x: ours(x, h0), lambda x: theirs(x, torch.tensor(h0)[None])[0], x)


def twins(torch):
    ours = nn.Sequential(
        nn.Linear(4, 6, rng=0, dtype=float), nn.tanh, nn.Linear(6, 4, rng=1, dtype=float)
    )
    layers = torch.nn.Linear(4, 6), torch.nn.Tanh(), torch.nn.Linear(6, 4)
    return ours, torch.nn.Sequential(*layers).double()


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"weight_decay": 0.1}),
        ("SGD", {"momentum": 0.9}),
        ("SGD", {"momentum": 0.9, "weight_decay": 0.01, "nesterov": True}),
        ("Adam", {}),
        ("Adam", {"betas": (0.5, 0.9), "eps": 1e-3, "weight_decay": 0.1}),
    ],
)
def test_optimizers_follow_the_same_trajectory(torch, name, options, prepare):
    ours, theirs = twins(torch)
    theirs.load_state_dict({key: torch.tensor(x) for key, x in ours.state_dict().items()})
    mine = getattr(nn, name)(ours.parameters(), lr=0.05, **options)
    other = getattr(torch.optim, name)(theirs.parameters(), lr=0.05, **options)

    @prepare
    def step():
        mine.zero_grad()
        nn.cross_entropy(ours(Z), LABELS).backward()
        mine.step()

    for i in range(50):
        if i == 25:
            mine.lr = other.param_groups[0]["lr"] = 0.02
        step()
        other.zero_grad()
        torch.nn.functional.cross_entropy(theirs(torch.tensor(Z)), torch.tensor(LABELS)).backward()
        other.step()
        for p, q in zip(ours.parameters(), theirs.parameters(), strict=True):
            assert_allclose(p.data, q.detach(), rtol=0, atol=1e-10)


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
@pytest.mark.parametrize(("name", "options"), [("SGD", {"momentum": 0.9}), ("Adam", {})])
def test_complex_parameters_follow_the_same_trajectory(torch, name, options, prepare):
    start = Z[0] + 1j * Z[1]
    p, q = nn.Parameter(start), torch.tensor(start, requires_grad=True)
    mine = getattr(nn, name)([p], lr=0.01, weight_decay=0.1, **options)
    other = getattr(torch.optim, name)([q], lr=0.01, weight_decay=0.1, **options)

    def step(z, optimizer):
        optimizer.zero_grad()
        (abs(z * z - 1j) ** 2).sum().backward()
        optimizer.step()

    ours = prepare(lambda: step(p, mine))
    for _ in range(20):
        ours(), step(q, other)
    assert_allclose(p.data, q.detach(), rtol=0, atol=1e-10)


def test_checkpoints_go_both_ways(torch, tmp_path):
    from safetensors.torch import load_file, save_file

    (ours, theirs), (_, third) = twins(torch), twins(torch)
    nn.save(ours, tmp_path / "ours")
    theirs.load_state_dict(load_file(tmp_path / "ours"))
    assert_allclose(ours(Z).data, theirs(torch.tensor(Z)).detach(), atol=1e-14)
    save_file(third.state_dict(), tmp_path / "theirs")
    nn.load(ours, tmp_path / "theirs")
    assert_allclose(ours(Z).data, third(torch.tensor(Z)).detach(), atol=1e-14)
