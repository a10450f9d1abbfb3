"""SEW in jitted float64 JAX."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)


def _bin(value, level):
    return jnp.clip(jnp.ceil(value * (2 << level) - 1e-9).astype(int) - 1, 0, (2 << level) - 1)


@partial(jax.jit, static_argnames="levels")
def _play(value, price, levels):
    def play_round(tree, auction):
        v, m, next_value = auction

        def earned(bids):
            return jnp.where(bids >= m - 1e-12, jnp.maximum(v - bids, 0.0), 0.0)

        below, updated = earned(jnp.arange(1, 2 << levels) / (2 << levels)), []
        for level, (table, row) in zip(range(levels, 0, -1), tree, strict=True):
            # A bin's visit count rides in a last column, so that a level is one read and one write.
            scores, visits = row[:, :-1], row[0, -1] + 1
            rate = jnp.minimum(0.25, jnp.sqrt(math.log(4) * 2.0 ** (level - 1) / visits))
            own = earned(jnp.arange(2, (1 << level) + 1) / (1 << level))
            options = jnp.stack([below[:-2:2], below[1::2], below[2::2], own])
            weights = jnp.exp(rate * (scores - scores.max(axis=0)))
            below = (weights * options).sum(axis=0) / weights.sum(axis=0)
            row = row + jnp.pad(options, ((0, 0), (0, 1)), constant_values=1.0)
            table = lax.dynamic_update_index_in_dim(table, row, _bin(v, level), 0)
            # The next round's bin is read after this write. Read before one, it makes XLA copy the table.
            updated.append((table, lax.dynamic_index_in_dim(table, _bin(next_value, level), keepdims=False)))
        return updated, below[0]

    tables = [jnp.zeros((2 << level, 4, 1 << level)) for level in range(levels, 0, -1)]
    auctions = value, price, jnp.roll(value, -1)
    return lax.scan(play_round, [(table, table[0]) for table in tables], auctions)[1].sum()


def jax_sew(value, price, levels=None):
    """The total expected reward of one sequence."""
    return float(_play(value, price, levels or max(1, (len(price).bit_length() - 1) // 2)))
