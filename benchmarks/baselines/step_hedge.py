"""StepHedge in jitted float64 JAX, with a known support and no hints."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)


def _prefix_sums(logs, reverse=False):
    """On a CPU, several times faster than `lax.cumlogsumexp`."""
    return lax.scan(lambda total, log: (jnp.logaddexp(total, log),) * 2, -jnp.inf, logs, reverse=reverse)[1]


@partial(jax.jit, static_argnames=("bins", "rate"))
def _play(value, price, bids, bins, rate):
    log_size = math.log(max(2, math.comb(bins + len(bids) - 1, bins)))

    def play_round(carried, auction):
        scores, forward, backward, last, last_eta, spent = carried
        v, m = auction
        number = jnp.clip(jnp.ceil(v * bins - 1e-9).astype(int) - 1, 0, bins - 1)
        if rate == "adaptive":
            eta = log_size / (1 + spent)
        elif rate == "anytime":
            eta = jnp.minimum(0.25, jnp.sqrt(log_size / (1 + spent)))
        eta = 2 ** (jnp.floor(8 * jnp.log2(eta)) / 8) if isinstance(rate, str) else rate

        def step_forward(i, sums):
            return sums.at[i + 1].set(_prefix_sums(sums[i] + eta * scores[i]))

        def step_backward(i, sums):
            return sums.at[-i - 1].set(_prefix_sums(sums[-i] + eta * scores[-i], reverse=True))

        # While the rate stands, the sums restart from the bin that changed last.
        same = eta == last_eta
        forward = lax.fori_loop(jnp.where(same, last, 0), number, step_forward, forward)
        backward = lax.fori_loop(-jnp.where(same, last, bins - 1), -number, step_backward, backward)
        log_p = jax.nn.log_softmax(forward[number] + eta * scores[number] + backward[number])
        reward = jnp.where(bids >= m - 1e-12, jnp.maximum(v - bids, 0.0), 0.0)
        expected = jnp.exp(log_p) @ reward
        spent += jax.nn.logsumexp(log_p + eta * reward) / eta - expected if rate == "adaptive" else 1.0
        return (scores.at[number].add(reward), forward, backward, number, eta, spent), expected

    zeros = jnp.zeros((bins, len(bids)))
    return lax.scan(play_round, (zeros, zeros, zeros, 0, 0.0, 0.0), (value, price))[1].sum()


def jax_step_hedge(value, price, support, bins, rate="adaptive"):
    """The total expected reward of one sequence. `rate` is a number, "anytime" or "adaptive"."""
    return float(_play(value, price, jnp.array(sorted({0.0, *map(float, support)})), bins, rate))
