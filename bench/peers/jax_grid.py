"""A jitted JAX hash grid, for the `picture15-small` workload of `sprintnn bench networks`.

usage: jax_grid.py   prints CSV: peer,workload,job,microseconds
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from workloads import median_us, report

LEVELS, ENTRIES, GROWTH, BATCH, STEPS = 16, 2**15, 1.5, 16384, 20
SCALES = [16 * GROWTH**level - 1 for level in range(LEVELS)]
SIDES = [math.ceil(scale) + 1 for scale in SCALES]
ADAM = optax.adam(1e-4)

Params = tuple[list[jax.Array], list[tuple[jax.Array, jax.Array]]]


def encode(table: jax.Array, scale: float, side: int, points: jax.Array) -> jax.Array:
    position = scale * points + 0.5
    lower = jnp.floor(position)
    upper = jnp.array([[0, 0], [1, 0], [0, 1], [1, 1]], jnp.uint32)
    weights = jnp.where(upper, (position - lower)[:, None], (lower + 1 - position)[:, None]).prod(2)
    x, y = jnp.moveaxis(jnp.minimum(lower.astype(jnp.uint32)[:, None] + upper, side - 1), 2, 0)
    entries = x + y * side if side**2 <= ENTRIES else (x ^ y * jnp.uint32(2654435761)) % ENTRIES
    return (table.at[entries].get(mode="promise_in_bounds") * weights[..., None]).sum(1)


def loss(params: Params, points: jax.Array, colours: jax.Array) -> jax.Array:
    tables, layers = params
    x = jnp.concatenate([encode(*level, points) for level in zip(tables, SCALES, SIDES, strict=True)], 1)
    for weights, bias in layers[:-1]:
        x = jax.nn.relu(x @ weights + bias)
    return ((x @ layers[-1][0] + layers[-1][1] - colours) ** 2).mean()


@jax.jit
def train(params: Params, points: jax.Array, colours: jax.Array) -> Any:
    def step(
        carry: tuple[Params, Any], batch: tuple[jax.Array, jax.Array]
    ) -> tuple[tuple[Params, Any], None]:
        params, state = carry
        updates, state = ADAM.update(jax.grad(loss)(params, *batch), state)
        return (optax.apply_updates(params, updates), state), None

    return jax.lax.scan(step, (params, ADAM.init(params)), (points, colours))[0][0]


def main() -> None:
    key = jax.random.key(0)
    tables = [1e-4 * jax.random.normal(key, (min(side**2, ENTRIES), 2)) for side in SIDES]
    shapes = [(2 * LEVELS, 64), (64, 64), (64, 3)]
    layers = [(jax.nn.initializers.lecun_normal()(key, shape), jnp.zeros(shape[1])) for shape in shapes]
    points, colours = (jax.random.uniform(key, (STEPS, BATCH, width)) for width in (2, 3))
    time = median_us(lambda: jax.block_until_ready(train((tables, layers), points, colours)), STEPS)
    report("jax-scan-fp32", "picture15-small", "train", time)


if __name__ == "__main__":
    main()
