"""The grid's weights in O(√N) a round, for updates that multiply the winners and add one amount to all.

What was added to all is kept apart as one number, `added`, so that experts who earn nothing are never visited.

The grid is cut into equal *segments*. While a segment's experts all win or all lose, each true weight is
`scale·e^(−rate·wins·bid)·stored weight + share + added`, where `share` is smooth in the bid. So it is kept at only
eight Chebyshev *nodes*, and interpolated when a price or a value falls inside the segment. On a small grid a
segment has eight experts, which are their own nodes, and only `mass` is used.

The lowest segment is filled up with experts whose bids are negative. They never win, and no sum includes them.
"""

from typing import NamedTuple

from fastbid_kernels.jit import Floats, Record, inline
from fastbid_kernels.simd.exp import exp
from fastbid_kernels.simd.instructions import get, pair_sums, put
from fastbid_kernels.simd.lanes import Lanes, Mask, bits, maximum, store, where
from fastbid_kernels.simd.scans import last_lane, lowest_bit
from fastbid_kernels.simd.wide import WIDE, load, ramp, splat

NODES = WIDE
# Interpolation is within 2e-11 while `rate·wins·(half the segment's span of bids)` is at most this.
REACH = 0.3
# `mass` ends in this many zeros, so that it can be summed in long steps.
SPARE = 4 * WIDE
# The rows of a table: bids, and exp(−rate·bid).
BIDS, DECAY = range(2)
# With a smaller scale, stored weights are negligible beside what is added, and products would soon be subnormal.
_LEAST_SCALE = 1e-220


class Grid(NamedTuple):
    """What depends only on the grid and the rate."""

    rules: Record
    nodes: Floats  # a table of each segment's nodes
    firsts: Floats  # a table of each segment's lowest expert
    within: Floats  # a table of a segment's experts, with bids less that of its lowest
    basis: Floats  # (length/WIDE, NODES, WIDE): each node's Lagrange polynomial at a segment's experts
    experts: Floats  # how many experts each node stands for: its polynomial's sum


class Segments(NamedTuple):
    """One trial's weights."""

    mass: Floats  # at each node: the segment's weight less `added`, spread so that smooth sums come out right
    share: Floats  # at each node
    scale: Floats  # of each segment, one step below its lowest bid
    wins: Floats  # of each segment
    stored: Floats  # of each expert


class Round(NamedTuple):
    value: float
    growth: float  # exp(rate·value)
    lowest_winner: float  # half a step below the lowest bid that wins
    # The segments that hold the price and the value. Those between them win, and those above them bid the value.
    lower: int
    upper: int


class Sums(NamedTuple):
    """A round's sums, lane by lane."""

    winners: Lanes  # their weight before the round
    earned: Lanes  # weight·reward
    rise: Lanes  # in weight


@inline
def no_sums() -> Sums:
    return Sums(splat(0.0), splat(0.0), splat(0.0))


@inline
def has_nodes(grid: Grid) -> bool:
    return grid.rules.length > WIDE


@inline
def play_vector(
    weights: Floats, at: int, added: float, won: Mask, margin: Lanes, factor: Lanes, sums: Sums
) -> Sums:
    """Multiply one vector's winners by `factor`, unless their `margin` is negative."""
    own = load(weights, at)
    winners = where(won, own + added, 0.0)
    rise = winners * maximum(factor - 1.0, 0.0)
    store(weights, at, own + rise)
    return Sums(sums.winners + winners, sums.earned + winners * maximum(margin, 0.0), sums.rise + rise)


@inline
def true_weights(grid: Grid, segments: Segments, index: int, added: float, weights: Floats) -> None:
    """Fill `weights`, which may be the stored ones, with those of one segment."""
    if not has_nodes(grid):
        store(weights, 0, load(segments.mass, index * NODES) + added)
        return
    tilt = exp(ramp(1) * (get(segments.wins, index) * -grid.rules.tilt))
    scale, step, first = tilt * get(segments.scale, index), last_lane(tilt), index * grid.rules.length
    for at in range(0, grid.rules.length, WIDE):
        even, odd = scale * load(segments.stored, first + at), splat(added)
        for node in range(0, NODES, 2):
            even += load(grid.basis, at * NODES + node * WIDE) * get(segments.share, index * NODES + node)
            odd += load(grid.basis, at * NODES + (node + 1) * WIDE) * get(
                segments.share, index * NODES + node + 1
            )
        store(weights, at, even + odd)
        scale *= step


@inline
def _project(grid: Grid, weights: Floats, node: int) -> Lanes:
    """Return, in two lanes each, the mass of four nodes from this one on."""
    one = two = three = four = splat(0.0)
    for at in range(0, grid.rules.length, WIDE):
        weight, row = load(weights, at), at * NODES + node * WIDE
        one, two = one + weight * load(grid.basis, row), two + weight * load(grid.basis, row + WIDE)
        three += weight * load(grid.basis, row + 2 * WIDE)
        four += weight * load(grid.basis, row + 3 * WIDE)
    return pair_sums(pair_sums(one, two), pair_sums(three, four))


@inline
def restart(grid: Grid, segments: Segments, index: int, added: float) -> None:
    """Set a segment's nodes, once its stored weights are the true ones."""
    weights = segments.stored[index * grid.rules.length :]
    mass = load(weights, 0)
    if has_nodes(grid):
        mass = pair_sums(_project(grid, weights, 0), _project(grid, weights, 4))
        store(segments.share, index * NODES, splat(-added))
        put(segments.scale, index, 1.0)
        put(segments.wins, index, 0.0)
    store(segments.mass, index * NODES, mass - added * load(grid.experts, 0))


@inline
def _play_parted(grid: Grid, segments: Segments, index: int, added: float, now: Round, sums: Sums) -> Sums:
    """Play a segment expert by expert."""
    if not has_nodes(grid):
        bids, factor = (
            load(grid.nodes[BIDS], index * NODES),
            now.growth * load(grid.nodes[DECAY], index * NODES),
        )
        return play_vector(
            segments.mass, index * NODES, added, bids > now.lowest_winner, now.value - bids, factor, sums
        )
    weights, first = segments.stored[index * grid.rules.length :], get(grid.firsts[BIDS], index)
    growth = now.growth * get(grid.firsts[DECAY], index)
    true_weights(grid, segments, index, added, weights)
    for at in range(0, grid.rules.length, WIDE):
        bids, factor = load(grid.within[BIDS], at), growth * load(grid.within[DECAY], at)
        sums = play_vector(
            weights, at, -0.0, bids > now.lowest_winner - first, now.value - first - bids, factor, sums
        )
    restart(grid, segments, index, added)
    return sums


@inline
def _play_winning(grid: Grid, segments: Segments, added: float, now: Round, with_nodes: bool) -> Sums:
    """Play the segments between the price and the value."""
    more, decays = added * load(grid.experts, 0), grid.nodes[DECAY]
    raised = running = grown = splat(0.0)
    for at in range((now.lower + 1) * NODES, now.upper * NODES, NODES):
        mass = load(segments.mass, at) * now.growth + more * now.growth
        after = mass * load(decays, at) - more
        store(segments.mass, at, after)
        # Bids rise evenly, so weight·bid follows from a sum of running sums, which is quicker than products.
        raised, running, grown = raised + mass, running + raised, grown + after
        if with_nodes:
            share = load(segments.share, at) * now.growth + added * now.growth
            store(segments.share, at, share * load(decays, at) - added)
    shrink, count = 1.0 / now.growth, max(now.upper - now.lower - 1, 0)
    winners, last_bids = raised * shrink, load(grid.nodes[BIDS], (now.lower + count) * NODES)
    earned = winners * (now.value - last_bids) + running * (shrink * grid.rules.span)
    return Sums(winners, earned, grown + more * count - winners)


@inline
def _count_wins(grid: Grid, segments: Segments, now: Round) -> bool:
    """Raise the winning segments' scales. Return whether any segment has won as often as REACH allows."""
    most, growth = splat(0.0), now.growth * grid.rules.step_back
    for at in range(0, len(segments.scale), WIDE):
        won = (ramp(at) > now.lower) & (ramp(at) < now.upper)
        scale, wins = load(segments.scale, at), load(segments.wins, at)
        wins = where(won, wins + 1.0, wins)
        store(segments.scale, at, where(won, scale * growth * load(grid.firsts[DECAY], at), scale))
        store(segments.wins, at, wins)
        most = maximum(most, wins)
    return bits(most >= grid.rules.most_wins) != 0


@inline
def _restart_steep(grid: Grid, segments: Segments, added: float) -> None:
    for at in range(0, len(segments.scale), WIDE):
        due = bits(load(segments.wins, at) >= grid.rules.most_wins)
        while due:
            index, due = at + lowest_bit(due), due & (due - 1)
            true_weights(grid, segments, index, added, segments.stored[index * grid.rules.length :])
            restart(grid, segments, index, added)


@inline
def _mass_above(grid: Grid, segments: Segments, index: int, added: float) -> Lanes:
    mass = max(grid.rules.segments - index - 1, 0) * added * load(grid.experts, 0)
    for at in range((index + 1) * NODES, grid.rules.segments * NODES, SPARE):
        early = load(segments.mass, at) + load(segments.mass, at + WIDE)
        mass += early + (load(segments.mass, at + 2 * WIDE) + load(segments.mass, at + 3 * WIDE))
    return mass


@inline
def play_grid(grid: Grid, segments: Segments, added: float, now: Round) -> Sums:
    """Learn from a round that some bid of the grid wins."""
    above, steep = _mass_above(grid, segments, now.upper, added), False
    if has_nodes(grid):
        steep = _count_wins(grid, segments, now)
        sums = _play_winning(grid, segments, added, now, True)
    else:
        sums = _play_winning(grid, segments, added, now, False)
    index = now.lower
    while True:
        sums = _play_parted(grid, segments, index, added, now, sums)
        if index == now.upper or now.upper == grid.rules.segments:
            break
        index = now.upper
    if steep:
        _restart_steep(grid, segments, added)
    return Sums(sums.winners + above, sums.earned, sums.rise)


@inline
def fold_in(grid: Grid, segments: Segments, added: float, factor: float) -> None:
    """Make `added` part of every weight, and multiply them all by this factor."""
    for at in range(0, grid.rules.segments * NODES, NODES):
        store(segments.mass, at, (load(segments.mass, at) + added * load(grid.experts, 0)) * factor)
    if has_nodes(grid):
        for at in range(0, grid.rules.segments * NODES, NODES):
            store(segments.share, at, (load(segments.share, at) + added) * factor)
        for at in range(0, len(segments.scale), WIDE):
            scale = load(segments.scale, at) * factor
            store(segments.scale, at, where(scale > _LEAST_SCALE, scale, 0.0))
