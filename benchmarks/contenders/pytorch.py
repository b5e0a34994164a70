import itertools

import torch
from workloads import BATCHES, CHAIN_LINKS, LR, misfit, rosenbrock


def chain(x0, y0):
    def work():
        x = torch.tensor(x0, dtype=torch.float64, requires_grad=True)
        y = torch.tensor(y0, dtype=torch.float64)
        for _ in range(CHAIN_LINKS):
            y = torch.tanh(y * x + 0.5)
        y.backward()
        return x.grad

    return work


def network(params):
    layers = []
    for weight, bias in zip(params[::2], params[1::2], strict=True):
        layers += [torch.nn.Linear(*weight.shape[::-1]), torch.nn.ReLU()]
        layers[-2].load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return torch.nn.Sequential(*layers[:-1])


def mlp(params, batches, optimizer):
    model = network(params)
    optimizer = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer](
        model.parameters(), LR
    )
    batches = itertools.cycle([tuple(map(torch.tensor, next(batches))) for _ in range(BATCHES)])

    def step():
        x, labels = next(batches)
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def rnn(params, xs, h0):
    U, W, b = params = [torch.tensor(p, requires_grad=True) for p in params]
    xs, h0 = torch.tensor(xs), torch.tensor(h0)

    def work():
        h = h0
        for x in xs:
            h = torch.tanh(x @ U + h @ W + b)
        return torch.autograd.grad(torch.sum(h * h), params)

    return work


def hvp(x, v):
    x, v = torch.tensor(x, requires_grad=True), torch.tensor(v)

    def work():
        gradient = torch.autograd.grad(rosenbrock(x), x, create_graph=True)
        return torch.autograd.grad(gradient, x, v)

    return work


def pde(u, target):
    u, target = torch.tensor(u, requires_grad=True), torch.tensor(target)
    return lambda: torch.autograd.grad(misfit(u, target), u)
