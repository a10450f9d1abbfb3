"""FixedShare's tables, and the weights of one trial."""

from typing import NamedTuple

import numpy as np

from fastbid_kernels.jit import Floats, Record, inline
from fastbid_kernels.simd.wide import WIDE

NODES = WIDE
# `Weights.mass` ends in this many zeros, so that it can be summed in long steps.
SPARE = 4 * WIDE
# The rows of a table of bids: the bids, and exp(−rate·bid).
BIDS, DECAY = range(2)

RULES = np.dtype(
    [
        ("size", "i8"),  # of the grid
        ("hinted", "i8"),  # the number of hint experts
        ("segments", "i8"),
        ("length", "i8"),  # of a segment, in experts
        ("span", "f8"),  # of a segment, in bids
        ("most_wins", "f8"),  # of a segment, before it is restarted
        ("rate", "f8"),
        ("tilt", "f8"),  # rate/size
        ("step_back", "f8"),  # exp(tilt)
        # After a round, the total weight is multiplied by `kept`, because each expert is given this share of it.
        ("kept", "f8"),
        ("given", "f8"),
    ]
)
# `mass` is the total of the true weights.
HEAD = np.dtype([("played", "i8"), ("mass", "f8"), ("added", "f8")])


class Grid(NamedTuple):
    """What is the same in every trial."""

    rules: Record
    # Tables of bids.
    nodes: Floats  # each segment's nodes
    firsts: Floats  # each segment's lowest expert
    within: Floats  # a segment's experts, less the bid of its lowest
    offsets: Floats  # the hint experts, less the bid of their lowest
    basis: Floats  # (length/WIDE, NODES, WIDE): each node's Lagrange polynomial at a segment's experts
    experts: Floats  # how many experts each node stands for: the sum of its polynomial


class Weights(NamedTuple):
    """One trial's weights, without `added`."""

    mass: Floats  # at each node: the segment's weight, spread so that sums of smooth functions come out right
    shared: Floats  # at each node
    scale: Floats  # of each segment, one step below its lowest bid
    wins: Floats  # of each segment
    stored: Floats  # of each expert of the grid
    hinted: Floats  # of each hint expert


@inline
def weights_of(trials: tuple[Floats, ...], trial: int) -> Weights:
    mass, shared, scale, wins, stored, hinted = trials
    return Weights(mass[trial], shared[trial], scale[trial], wins[trial], stored[trial], hinted[trial])


@inline
def has_nodes(rules: Record) -> bool:
    return rules.length > NODES


@inline
def filling(rules: Record) -> int:
    """Return how many experts with negative bids fill up the lowest segment."""
    return rules.segments * rules.length - rules.size
