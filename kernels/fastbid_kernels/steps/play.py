"""Exponential weights over the step functions and the hint experts.

Scores are kept as in the pool. Most rounds change neither the rate, the support nor the lattice's layout, and
they are played in *stretches*, by a loop that calls nothing. All that is seldom needed happens between them.
"""

from fastbid_kernels.auction import clip, value_bin, wins
from fastbid_kernels.jit import Floats, Record, Records, inline, kernel, subroutine, variable
from fastbid_kernels.outcome import BID, RATE, REWARD, WIN
from fastbid_kernels.pool import ADAPTIVE, PoolRounds, best_column, learning_rate, pick_weighted
from fastbid_kernels.simd.instructions import get, put
from fastbid_kernels.simd.wide import WIDE
from fastbid_kernels.steps.functions import (
    add_rewards,
    choose_reference,
    deficit,
    follow_mass,
    mass_has_drifted,
    pick_bid,
    play_row,
    rebuild,
    seek,
)
from fastbid_kernels.steps.hints import reward_hints, weigh_hints
from fastbid_kernels.steps.one_bin import play_one_bin
from fastbid_kernels.steps.rate import count_experts, gap_sum, may_have_stepped, restart_gaps, round_rate
from fastbid_kernels.steps.support import admit, hash_pairs, learn_price
from fastbid_kernels.steps.table import FAR_BEHIND, NEGLIGIBLE, StepTable, count_visited


@inline
def _scheduled(chunk: PoolRounds, at: int) -> float:
    return get(chunk.schedule, at) if chunk.schedule.size else 0.0


@subroutine
def _total_weight(head: Record, columns: Floats, offsets: Floats) -> tuple[float, float]:
    """Return the reference, and the weight of all experts."""
    reference, factor = choose_reference(head, best_column(columns, len(offsets)))
    hint_mass = weigh_hints(columns, offsets, head.rate, reference, 0.0, 0.0, 0.0)[0]
    return reference, factor * head.mass + hint_mass


@inline
def _end_stretch(table: StepTable, state: Record, columns: Floats) -> None:
    """Bring the sum of gaps and the support up to date. Doing so twice changes nothing."""
    head = table.head
    if head.built and mass_has_drifted(head):
        follow_mass(table)
    if head.built and state.rate_kind == ADAPTIVE:
        reference, weight = _total_weight(head, columns, table.offsets)
        state.rate_sum = gap_sum(head, reference, weight)
    if head.joining:
        admit(table)


@inline
def _begin_stretch(table: StepTable, state: Record, columns: Floats, value: float, scheduled: float) -> None:
    """Find the rate of the next round, and make the lattice fit for it."""
    head, number = table.head, value_bin(value, len(table.scores))
    table.visited[number] = 1
    count_experts(head, len(table.scores), table.hint_count)
    rate = round_rate(head, learning_rate(state, head.log_count, scheduled)[0], table.rounding)
    caught_up = head.skipped and deficit(head, best_column(columns, len(table.offsets)), value) < NEGLIGIBLE
    if not head.built or rate != head.rate or not table.row_of[number] or caught_up:
        rebuild(table, rate)
    if state.rate_kind == ADAPTIVE:
        reference, weight = _total_weight(head, columns, table.offsets)
        restart_gaps(head, state.rate_sum, reference, weight)
    head.steady = True


@subroutine
def _play_stretch(
    table: StepTable, state: Record, columns: Floats, chunk: PoolRounds, start: int, end: int, fresh: bool
) -> int:
    """Play the chunk's rounds from `start` on, and return the first that needs a new stretch, or `end`.

    Rounds are numbered through all trials. A `fresh` stretch begins at `start`, so that round has the right rate.
    """
    head, offsets, outcome, plane = table.head, table.offsets, chunk.outcome, chunk.value.size
    rate, rival = head.rate, best_column(columns, len(offsets))
    for at in range(start, end):
        value, price = get(chunk.value, at), get(chunk.price, at)
        number = value_bin(value, len(table.scores))
        row = get(table.row_of, number) - 1
        if not head.steady or row < 0 or (head.skipped and deficit(head, rival, value) < NEGLIGIBLE):
            return at
        if rival > head.level and deficit(head, rival, value) > FAR_BEHIND:
            head.skipped = True

        reference, factor = choose_reference(head, rival)
        base = get(chunk.experts, at) if len(offsets) else 0.0
        mass, hint_mass, reward, win = factor * head.mass, 0.0, 0.0, 0.0
        if rate * (rival - reference) > -NEGLIGIBLE:
            hint_mass, reward, win = weigh_hints(columns, offsets, rate, reference, base, value, price)
        weight = mass + hint_mass
        if state.rate_kind != ADAPTIVE:
            exact, rate_sum = learning_rate(state, head.log_count, _scheduled(chunk, at))
            if not head.rate_from <= exact <= head.rate_to:
                return at
            if chunk.learning:
                state.rate_sum = rate_sum
        elif may_have_stepped(head, reference, weight) and not (fresh and at == start):
            return at

        # The slow steps come as early as they can, so that the processor overlaps them with the seek.
        share, draw = 1.0 / weight, get(chunk.draw, at) if chunk.draw.size else -1.0
        earning = chunk.learning and wins(min(value, get(table.support, head.size - 1)), price)
        if earning:
            add_rewards(table, number, value, price)
        if not head.skipped and (earning or draw >= 0.0):
            seek(table, row)
        if draw >= 0.0:
            if draw * weight < mass or mass == weight:
                bid = pick_bid(table, row, draw * weight / factor)
            else:
                chosen = pick_weighted(columns, len(offsets), variable(1), len(offsets), draw * weight - mass)
                bid = base + get(offsets, chosen)
            put(outcome, BID * plane + at, clip(bid, value))
        if not chunk.learning:
            break

        if earning and not head.skipped:
            row_reward, row_win = play_row(table, row, number, value, price)
            reward, win = reward + factor * row_reward, win + factor * row_win
        put(outcome, REWARD * plane + at, reward * share)
        put(outcome, WIN * plane + at, min(win * share, 1.0))
        put(outcome, RATE * plane + at, rate)
        put(table.visited, number, 1)
        head.offset += reference
        head.level -= reference
        head.gap_base += reference - reward * share
        rival = reward_hints(columns, offsets, reference, base, value, price)
        if head.learning:
            learn_price(table, number, value, price)
        if head.joining or mass_has_drifted(head):
            head.steady = False
    return end


@inline
def _keeps_to_one_bin(table: StepTable, values: Floats, at: int, number: int) -> bool:
    """Return whether all values so far, and those of the window from `at` on, are in this bin."""
    table.visited[number] = 1
    table.head.spread = table.head.spread or count_visited(table) > 1
    for later in range(at, at + WIDE):
        if table.head.spread or value_bin(get(values, later), len(table.scores)) != number:
            return False
    return True


@inline
def _play_trial(table: StepTable, state: Record, chunk: PoolRounds, trial: int) -> None:
    columns, rounds, stopped = chunk.columns[trial], chunk.value.shape[1], variable(False)
    at, end = trial * rounds, (trial + 1) * rounds
    hash_pairs(table)
    while at < end:
        value = get(chunk.value, at)
        number = value_bin(value, len(table.scores))
        in_windows = chunk.learning and state.rate_kind == ADAPTIVE and at + WIDE <= end
        if in_windows and not table.head.intervals and _keeps_to_one_bin(table, chunk.value, at, number):
            at = play_one_bin(table, state, columns, chunk, at, end, number)
        else:
            if stopped:
                _begin_stretch(table, state, columns, value, _scheduled(chunk, at))
            at = _play_stretch(table, state, columns, chunk, at, end, stopped)
        _end_stretch(table, state, columns)
        stopped = True
    if chunk.learning:
        state.played += rounds


@kernel
def advance_steps(batch: StepTable, states: Records, chunk: PoolRounds) -> None:
    """Play every trial to the end of the chunk, whose one expert gives the hint experts' `base`."""
    head, support, scores, gains, best_gains, visited, row_of, bands, lattice, transfers = batch[:10]
    for trial in range(len(states)):
        rewards = support[trial], scores[trial], gains[trial], best_gains[trial]
        layout = visited[trial], row_of[trial], bands[trial], lattice[trial], transfers[trial]
        past = batch.pairs[trial], batch.slots[trial], batch.tally[trial]
        own = (head[trial], *rewards, *layout, *past)
        _play_trial(StepTable(*own, *batch[13:]), states[trial], chunk, trial)
