"""The grid's weights in O(√N) a round.

The grid is cut into equal *segments*. While a segment's experts all win or all lose, each true weight is
`scale·exp(−rate·wins·bid)·stored + shared + added`, where `shared` is smooth in the bid. So it is kept at only eight
Chebyshev *nodes*, and is interpolated when a price or a value falls inside the segment, which then *restarts*.
On a small grid a segment has eight experts, which are their own nodes, and only `mass` is used.

The lowest segment is filled up with experts whose bids are negative. They never win, and no sum includes them.
"""

from typing import NamedTuple

from fastbid_kernels.fixed_share.state import BIDS, DECAY, NODES, SPARE, Grid, Weights
from fastbid_kernels.jit import Floats, inline
from fastbid_kernels.simd.exp import exp
from fastbid_kernels.simd.instructions import get, pair_sums, put
from fastbid_kernels.simd.lanes import Lanes, Mask, bits, maximum, store, where
from fastbid_kernels.simd.scans import last_lane, lowest_bit
from fastbid_kernels.simd.wide import WIDE, load, ramp, splat

# Interpolation is within 2e-11 while `rate·wins·(half the segment's span of bids)` is at most this.
REACH = 0.3
# Up to this many segments, playing them all is quicker than loops whose lengths the processor cannot guess.
_FEW_SEGMENTS = 10


class Round(NamedTuple):
    value: float
    growth: float  # exp(rate·value)
    shrink: float  # its inverse
    threshold: float  # half a step below the lowest bid that wins
    # The segments that hold the price and the value. Those between them win, and those above them bid the value.
    lower: int
    upper: int


class Sums(NamedTuple):
    """A round's sums, lane by lane."""

    winners: Lanes  # their weight before the round
    earned: Lanes  # weight·reward
    rise: Lanes  # in weight


@inline
def play_vector(
    weights: Floats, at: int, added: float, won: Mask, margin: Lanes, factor: Lanes, sums: Sums
) -> Sums:
    """Multiply one vector's winners by `factor`. Those whose `margin` is negative bid the value, and earn nothing."""
    own = load(weights, at)
    winners = where(won, own + added, 0.0)
    rise = winners * maximum(factor - 1.0, 0.0)
    store(weights, at, own + rise)
    return Sums(sums.winners + winners, sums.earned + winners * maximum(margin, 0.0), sums.rise + rise)


@inline
def interpolate(grid: Grid, weights: Weights, index: int, added: float, true: Floats) -> None:
    """Write the true weights of a segment with nodes. They may replace its stored ones."""
    tilt = exp(ramp(1) * (get(weights.wins, index) * -grid.rules.tilt))
    scale, step = tilt * get(weights.scale, index), last_lane(tilt)
    stored, shared = weights.stored[index * grid.rules.length :], weights.shared[index * NODES :]
    for at in range(0, grid.rules.length, WIDE):
        even, odd = scale * load(stored, at), splat(added)
        for node in range(0, NODES, 2):
            even += load(grid.basis, at * NODES + node * WIDE) * get(shared, node)
            odd += load(grid.basis, at * NODES + (node + 1) * WIDE) * get(shared, node + 1)
        store(true, at, even + odd)
        scale *= step


@inline
def _project(grid: Grid, true: Floats, node: int) -> Lanes:
    """Return, in two lanes each, the mass of four nodes from this one on."""
    one = two = three = four = splat(0.0)
    for at in range(0, grid.rules.length, WIDE):
        weight, row = load(true, at), at * NODES + node * WIDE
        one += weight * load(grid.basis, row)
        two += weight * load(grid.basis, row + WIDE)
        three += weight * load(grid.basis, row + 2 * WIDE)
        four += weight * load(grid.basis, row + 3 * WIDE)
    return pair_sums(pair_sums(one, two), pair_sums(three, four))


@inline
def restart(grid: Grid, weights: Weights, index: int, added: float) -> None:
    """Set a segment's nodes, once its stored weights are the true ones."""
    true = weights.stored[index * grid.rules.length :]
    mass = pair_sums(_project(grid, true, 0), _project(grid, true, 4))
    store(weights.mass, index * NODES, mass - added * load(grid.experts, 0))
    store(weights.shared, index * NODES, splat(-added))
    put(weights.scale, index, 1.0)
    put(weights.wins, index, 0.0)


@inline
def _play_parted(
    grid: Grid, weights: Weights, index: int, added: float, now: Round, sums: Sums, with_nodes: bool
) -> Sums:
    """Play a segment expert by expert."""
    if not with_nodes:
        at = index * NODES
        bids, factor = load(grid.nodes[BIDS], at), now.growth * load(grid.nodes[DECAY], at)
        return play_vector(weights.mass, at, added, bids > now.threshold, now.value - bids, factor, sums)
    true, first = weights.stored[index * grid.rules.length :], get(grid.firsts[BIDS], index)
    threshold, value, growth = (
        now.threshold - first,
        now.value - first,
        now.growth * get(grid.firsts[DECAY], index),
    )
    interpolate(grid, weights, index, added, true)
    for at in range(0, grid.rules.length, WIDE):
        bids, factor = load(grid.within[BIDS], at), growth * load(grid.within[DECAY], at)
        # Adding −0 changes no number, so the compiler leaves it out.
        sums = play_vector(true, at, -0.0, bids > threshold, value - bids, factor, sums)
    restart(grid, weights, index, added)
    return sums


@inline
def _play_winning(grid: Grid, weights: Weights, added: float, now: Round, with_nodes: bool) -> Sums:
    """Play the segments between the price and the value."""
    experts, decays = load(grid.experts, 0), grid.nodes[DECAY]
    more, raised_more = added * experts, added * (now.growth * experts)
    raised = running = grown = splat(0.0)
    for at in range((now.lower + 1) * NODES, now.upper * NODES, NODES):
        mass = load(weights.mass, at) * now.growth + raised_more
        after = mass * load(decays, at) - more
        store(weights.mass, at, after)
        # Bids rise evenly, so weight·bid follows from a sum of running sums, which is quicker than products.
        raised, running, grown = raised + mass, running + raised, grown + after
        if with_nodes:
            shared = load(weights.shared, at) * now.growth + added * now.growth
            store(weights.shared, at, shared * load(decays, at) - added)
    count, winners = max(now.upper - now.lower - 1, 0), raised * now.shrink
    last_margins = now.value - load(grid.nodes[BIDS], (now.lower + count) * NODES)
    earned = winners * last_margins + running * (now.shrink * grid.rules.span)
    return Sums(winners, earned, grown + more * count - winners)


@inline
def _count_wins(grid: Grid, weights: Weights, now: Round) -> bool:
    """Raise the winning segments' scales. Return whether any segment has won as often as REACH allows."""
    most, growth = splat(0.0), now.growth * grid.rules.step_back
    for at in range(0, len(weights.scale), WIDE):
        won = (ramp(at) > now.lower) & (ramp(at) < now.upper)
        scale, wins = load(weights.scale, at), load(weights.wins, at)
        store(weights.scale, at, where(won, scale * growth * load(grid.firsts[DECAY], at), scale))
        wins = where(won, wins + 1.0, wins)
        store(weights.wins, at, wins)
        most = maximum(most, wins)
    return bits(most >= grid.rules.most_wins) != 0


@inline
def _restart_at_reach(grid: Grid, weights: Weights, added: float) -> None:
    for at in range(0, len(weights.wins), WIDE):
        due = bits(load(weights.wins, at) >= grid.rules.most_wins)
        while due:
            index, due = at + lowest_bit(due), due & (due - 1)
            interpolate(grid, weights, index, added, weights.stored[index * grid.rules.length :])
            restart(grid, weights, index, added)


@inline
def _mass_above(grid: Grid, weights: Weights, index: int, added: float) -> Lanes:
    mass = max(grid.rules.segments - index - 1, 0) * added * load(grid.experts, 0)
    for at in range((index + 1) * NODES, grid.rules.segments * NODES, SPARE):
        early = load(weights.mass, at) + load(weights.mass, at + WIDE)
        mass += early + (load(weights.mass, at + 2 * WIDE) + load(weights.mass, at + 3 * WIDE))
    return mass


@inline
def play_grid(grid: Grid, weights: Weights, added: float, now: Round, with_nodes: bool) -> Sums:
    """Learn from a round. `with_nodes` is a constant, so that small grids get a loop of their own."""
    sums = Sums(splat(0.0), splat(0.0), splat(0.0))
    if not with_nodes and grid.rules.segments <= _FEW_SEGMENTS:
        for index in range(grid.rules.segments):
            sums = _play_parted(grid, weights, index, added, now, sums, with_nodes)
        return sums
    if now.lower >= grid.rules.segments:
        return sums
    above = _mass_above(grid, weights, now.upper, added)
    at_reach = with_nodes and _count_wins(grid, weights, now)
    sums = _play_winning(grid, weights, added, now, with_nodes)
    sums = _play_parted(grid, weights, now.lower, added, now, sums, with_nodes)
    if now.lower < now.upper < grid.rules.segments:
        sums = _play_parted(grid, weights, now.upper, added, now, sums, with_nodes)
    if at_reach:
        _restart_at_reach(grid, weights, added)
    return Sums(sums.winners + above, sums.earned, sums.rise)
