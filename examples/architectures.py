"""Three well-known networks, written by hand and drawn: python examples/architectures.py"""

import numpy as np

import nn


class Residual(nn.Module):
    def __init__(self, width, rng):
        self.inner = nn.Linear(width, width, rng=rng)
        self.outer = nn.Linear(width, width, rng=rng)

    def forward(self, x):
        return x + 0.2 * self.outer(nn.relu(self.inner(x)))


class ResNet(nn.Module):
    def __init__(self, n_in, width, n_out, depth, rng):
        self.stem = nn.Linear(n_in, width, rng=rng)
        self.blocks = [Residual(width, rng) for _ in range(depth)]
        self.head = nn.Linear(width, n_out, rng=rng)

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = block(x)
        return self.head(x)


class LayerNorm(nn.Module):
    def __init__(self, width):
        self.gain, self.bias = nn.Parameter(np.ones(width)), nn.Parameter(np.zeros(width))

    def forward(self, x):
        centred = x - x.mean(-1, keepdims=True)
        return self.gain * centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) + self.bias


class Attention(nn.Module):
    def __init__(self, width, heads, rng):
        self.heads = heads
        self.query, self.key, self.value, self.out = (
            nn.Linear(width, width, rng=rng) for _ in range(4)
        )

    def split_heads(self, x):
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)

    def forward(self, x):
        q, k, v = (self.split_heads(layer(x)) for layer in (self.query, self.key, self.value))
        weights = nn.softmax(q @ k.mT / np.sqrt(q.shape[-1]))
        return self.out((weights @ v).swapaxes(1, 2).reshape(x.shape))


class TransformerBlock(nn.Module):
    def __init__(self, width, heads, rng):
        self.norm1, self.attention = LayerNorm(width), Attention(width, heads, rng)
        self.norm2, self.mlp = LayerNorm(width), nn.MLP([width, 4 * width, width], rng=rng)

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class LSTM(nn.Module):
    def __init__(self, n_in, width, n_out, rng):
        self.forget, self.input, self.new, self.output = (
            nn.Linear(n_in + width, width, rng=rng) for _ in range(4)
        )
        self.head = nn.Linear(width, n_out, rng=rng)

    def forward(self, x):
        h = c = np.zeros((len(x), self.head.weight.shape[1]))
        for t in range(x.shape[1]):
            both = np.concatenate([x[:, t], h], -1)
            kept = nn.sigmoid(self.forget(both)) * c
            c = kept + nn.sigmoid(self.input(both)) * np.tanh(self.new(both))
            h = nn.sigmoid(self.output(both)) * np.tanh(c)
        return self.head(h)


def drawings():
    rng = np.random.default_rng(0)
    gradients = {"target": rng.integers(0, 3, 8), "loss": nn.cross_entropy}
    return {
        "resnet": nn.draw(ResNet(10, 32, 3, 24, rng), rng.normal(size=(8, 10)), **gradients),
        "transformer": nn.draw(TransformerBlock(32, 4, rng), rng.normal(size=(2, 10, 32))),
        "lstm": nn.draw(LSTM(5, 16, 3, rng), rng.normal(size=(8, 20, 5)), **gradients),
    }


if __name__ == "__main__":
    for name, drawing in drawings().items():
        drawing.save(f"{name}.png")
        print(f"wrote {name}.png")
