"""Seeded random ONNX graphs."""

import numpy as np
from onnx_graphs import Graph


class RandomGraph:
    """Grows a list of values, each a name and the channels, height and width of its row."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.g = Graph(2, 4, 3)
        self.values = [("x", (2, 4, 3))]
        steps = [
            self.function,
            self.affine,
            self.binary,
            self.binary,
            self.join,
            self.move,
            self.layer,
            self.reduce,
        ]
        for _ in range(self.rng.integers(3, 14)):
            # Mostly a recent value, so that the graph grows deep as well as wide.
            x, shape = self.one_of(self.values[-3:])
            name, shape = self.one_of(steps)(x, shape)
            if np.prod(shape) <= 200:
                self.values.append((name, tuple(int(size) for size in shape)))

    @property
    def outputs(self):
        return [name for name, _ in self.values[1:][-2:]]

    def one_of(self, choices):
        return choices[self.rng.integers(len(choices))]

    def axis(self):
        return int(self.rng.integers(1, 4))

    def function(self, x, shape):
        g = self.g
        name = self.one_of(
            ["Relu", "Tanh", "Sigmoid", "Elu", "Abs", "Erf", "Softsign", "Softmax", "silu", "clip"]
        )
        if name == "silu":
            return g.Mul(x, g.Sigmoid(g.Mul(x, self.one_of([1.0, 1.7])))), shape
        if name == "clip":
            return g.Clip(x, -0.4, 0.7), shape
        return getattr(g, name)(x, **({"axis": self.axis()} if name == "Softmax" else {})), shape

    def affine(self, x, shape):
        constant = self.rng.uniform(0.5, 1.5, [self.one_of([1, size]) for size in shape]) * self.one_of(
            [-1, 1]
        )
        operands = self.one_of([(x, constant), (constant, x)])
        return getattr(self.g, self.one_of(["Add", "Sub", "Mul", "Max"]))(*operands), shape

    def binary(self, x, shape):
        fitting = [
            v
            for v in self.values
            if all(1 in pair or pair[0] == pair[1] for pair in zip(v[1], shape, strict=True))
        ]
        y, other = self.one_of(fitting)
        operator = getattr(self.g, self.one_of(["Add", "Sub", "Mul", "Min"]))
        return operator(*self.one_of([(x, y), (y, x)])), np.maximum(shape, other)

    def join(self, x, shape):
        axis = self.axis()
        rest = list(np.delete(shape, axis - 1))
        y, other = self.one_of([v for v in self.values if list(np.delete(v[1], axis - 1)) == rest])
        return self.g.Concat(x, y, axis=axis), np.insert(rest, axis - 1, shape[axis - 1] + other[axis - 1])

    def move(self, x, shape):
        g, axis, order = self.g, self.axis(), self.rng.permutation(3)
        kind, along = self.rng.integers(5), np.eye(3, dtype=int)[axis - 1]
        if kind == 0:
            return g.Transpose(x, perm=[0, *(order + 1)]), np.take(shape, order)
        if kind == 1:
            return g.Reshape(x, [0, *np.take(shape, order).tolist()]), np.take(shape, order)
        if kind == 2:
            return g.Pad(x, [0, *along.tolist(), 0, 0, 0, 0], self.one_of([0.0, 0.0, 0.5])), shape + along
        if kind == 3 and shape[axis - 1] > 1:
            return g.Slice(x, [1], [99], [axis]), shape - along
        return g.Gather(
            x, self.rng.integers(shape[axis - 1], size=shape[axis - 1]).tolist(), axis=axis
        ), shape

    def layer(self, x, shape):
        g, (channels, height, width) = self.g, shape
        kind, window = self.rng.integers(6), {"kernel_shape": [3, 3], "pads": [1] * 4}
        if kind < 2:
            return g.conv(x, channels, 2, pads=[1] * 4), (2, height, width)
        if kind == 2:
            return g.MatMul(x, g.random(width, 3)), (channels, height, 3)
        if kind == 3:
            return g.batch_norm(x, channels), shape
        if kind == 4:
            return g.MaxPool(x, **window), shape
        return g.AveragePool(x, count_include_pad=int(self.rng.integers(2)), **window), shape

    def reduce(self, x, shape):
        axes = sorted({self.axis(), self.axis()})
        operator = getattr(self.g, self.one_of(["ReduceMean", "ReduceMax", "ReduceMin", "ReduceLogSumExp"]))
        return operator(x, axes=axes), [1 if axis + 1 in axes else size for axis, size in enumerate(shape)]
