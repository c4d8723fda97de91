"""JAX, with a whole block of steps inside one compiled scan. JAX_PLATFORMS chooses the device.

usage: jax_peer.py WORKLOAD...   prints CSV: peer,workload,job,microseconds
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import optax
from workloads import Workload, find_workload, median_us, report

Params = list[tuple[jax.Array, jax.Array]]
KEY = jax.random.key(0)
ADAM = optax.adam(1e-4)


def forward(w: Workload, dtype: type, params: Params, x: jax.Array) -> jax.Array:
    def activate(z: jax.Array) -> jax.Array:
        return 1.7159 * jnp.tanh(z * (2 / 3)) if w.scaled_tanh else jax.nn.relu(z)

    x = x.astype(dtype)
    for c, (kernel, bias) in zip(w.convolutions, params, strict=False):
        x = jax.lax.conv_general_dilated(x, kernel.astype(dtype), (c.stride,) * 2, [(c.padding,) * 2] * 2)
        x = activate(x + bias.astype(dtype)[:, None, None])
        windows = x.reshape(*x.shape[:2], -1, c.pool, x.shape[3] // c.pool, c.pool)
        x = windows.mean((3, 5)) if c.average else windows.max((3, 5))
    x = x.reshape(len(x), -1)
    for i, (weights, bias) in enumerate(params[len(w.convolutions) :], 1):
        x = x @ weights.astype(dtype) + bias.astype(dtype)
        if i < len(w.layers) or w.scaled_tanh:
            x = activate(x)
    return x.astype(jnp.float32)


def measure(name: str, peer: str, dtype: type) -> None:
    w = find_workload(name)
    x = jax.random.normal(KEY, (w.rows, *w.row))
    if w.classify:
        y = jax.random.randint(KEY, (w.rows,), 0, w.widths[-1])
    else:
        y = jax.random.normal(KEY, (w.rows, w.widths[-1]))
    order = jax.random.permutation(KEY, w.rows).reshape(-1, w.batch) if w.shuffled else None

    def loss(params: Params, x: jax.Array, y: jax.Array) -> jax.Array:
        out = forward(w, dtype, params, x)
        if w.classify:
            return optax.softmax_cross_entropy_with_integer_labels(out, y).mean()
        return ((out - y) ** 2).mean()

    def train(params: Params, x: jax.Array, y: jax.Array) -> Any:
        def step(carry: tuple[Params, Any], rows: jax.Array) -> tuple[tuple[Params, Any], None]:
            params, state = carry
            batch = (x[rows], y[rows]) if w.shuffled else (x, y)
            updates, state = ADAM.update(jax.grad(loss)(params, *batch), state)
            return (optax.apply_updates(params, updates), state), None

        unroll = 8 if w.shuffled else 1
        return jax.lax.scan(step, (params, ADAM.init(params)), order, w.steps, unroll=unroll)[0][0]

    params = [
        (jax.random.normal(KEY, (c.outputs, c.inputs, c.kernel, c.kernel)) / 8, jnp.zeros(c.outputs))
        for c in w.convolutions
    ]
    params += [(jax.nn.initializers.lecun_normal()(KEY, s), jnp.zeros(s[-1])) for s in w.layers]
    run = jax.jit(train)
    if w.members > 1:
        params = jax.tree.map(
            lambda p: jnp.stack([p * (1 + i / w.members) for i in range(w.members)]), params
        )
        run = jax.jit(jax.vmap(train, (0, None, None)))
    report(peer, name, "train", median_us(lambda: jax.block_until_ready(run(params, x, y)), w.steps))
    if w.members > 1:
        return

    probe = jax.random.normal(KEY, (w.prediction_batch, *w.row))
    infer = jax.jit(lambda p, v: forward(w, dtype, p, v))
    us = median_us(lambda: jax.block_until_ready([infer(params, probe) for _ in range(20)]), 20)
    report(peer, name, "infer", us)


jax.config.update("jax_default_matmul_precision", "highest")
for name in sys.argv[1:]:
    measure(name, "jax-scan-fp32", jnp.float32)
    if jax.default_backend() == "gpu":
        with jax.default_matmul_precision("default"):
            measure(name, "jax-scan-bf16", jnp.bfloat16)
