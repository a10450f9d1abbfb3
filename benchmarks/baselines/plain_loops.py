"""The best plain Numba loops that we could write for KaplanMeier, GraphHedge and FixedShare.

They use what an expert would: loops that LLVM vectorises, a polynomial `exp`, weights that are multiplied rather than
recomputed, and results that are kept until they change. Each returns its total reward.
"""

import math

import numba
import numpy as np

FULL, PRICE_IF_LOST, PRICE_IF_WON, WIN_LOSE = range(4)
TIE = 1e-12
fast = numba.njit(fastmath=True, error_model="numpy", cache=True)
# The rounding trick of `exp` does not survive reassociation.
ordered = numba.njit(fastmath={"contract", "nnan", "nsz"}, error_model="numpy", cache=True)


@ordered
def exp_in_place(x, scratch):
    """Range reduction, a polynomial of degree 10 and a bit cast, in loops that vectorise."""
    for i in range(len(x)):
        y = max(x[i], -700.0)
        scratch[i] = rounded = y * 1.4426950408889634 + (1.5 * 2.0**52 + 1023)
        r = y - (rounded - (1.5 * 2.0**52 + 1023)) * 0.6931471805599453
        high = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800))))
        x[i] = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * high)))))
    powers = scratch.view(np.int64)
    for i in range(len(x)):
        powers[i] <<= 52
    for i in range(len(x)):
        x[i] *= scratch[i]


@fast
def losers(price, n):
    return min(max(math.ceil((price - TIE) * n), 0), n)


@fast
def sums(weights, bids):
    mass = moment = 0.0
    for i in range(len(weights)):
        mass += weights[i]
        moment += weights[i] * bids[i]
    return mass, moment


@fast
def largest(numbers):
    """For numbers from 0 up, whose bits are in the same order. LLVM vectorises the maximum of integers."""
    words, best = numbers.view(np.int64), 0
    for i in range(len(words)):
        best = max(best, words[i])
    return np.int64(best).view(np.float64)


@fast
def kaplan_meier_curve(kind, t, tried, won, shown, G, F, e, U):
    n = len(U)
    if kind == FULL:
        below = 0.0
        for i in range(n):
            below += shown[i]
            U[i] = (below + G[i + 1]) / (t + 1)
        return
    if kind == PRICE_IF_LOST:
        risk, exposure, chance = t, t, 1.0
        for i in range(n - 1, -1, -1):
            risk, exposure = risk - shown[i + 1] - won[i + 1], exposure - tried[i + 1]
            chance *= (risk + G[i + 1]) / (risk + shown[i + 1] + G[i + 2])
            F[i], e[i] = chance, exposure
    elif kind == PRICE_IF_WON:
        risk, exposure, survival = t, t, 1.0
        for i in range(n):
            survival *= (risk - shown[i] + 1 - G[i + 1]) / (risk + 1 - G[i])
            F[i], e[i] = 1 - survival, exposure
            risk, exposure = risk - shown[i] - tried[i] + won[i], exposure - tried[i]
    else:
        top, wins_of, weight_of, end_of = -1, U, e, shown
        for i in range(n):
            wins, weight = won[i] + G[i + 1] / n, tried[i] + 1 / n
            while top >= 0 and wins_of[top] * weight > wins * weight_of[top]:
                wins, weight, top = wins + wins_of[top], weight + weight_of[top], top - 1
            top += 1
            wins_of[top], weight_of[top], end_of[top] = wins, weight, i + 1
        start = 0
        for pool in range(top + 1):
            mean, end = wins_of[pool] / weight_of[pool], int(end_of[pool])
            for i in range(start, end):
                F[i] = mean
            start = end
        for i in range(n):
            e[i] = tried[i]
    known, z = -1.0, 0.0
    for i in range(n):
        if e[i] != known:
            known = e[i]
            z = math.log((t + 1) / (4 * (known + 1))) / (known + 1) if 4 * (known + 1) < t + 1 else 0.0
        e[i] = z
    for i in range(n):
        U[i] = F[i] + math.sqrt(max(e[i] * F[i] * (1 - F[i]), 0.0)) + e[i] / 3
    least = 1.0
    for i in range(n - 1, -1, -1):
        U[i] = least = min(least, U[i])


@fast
def kaplan_meier(kind, n, value, price):
    """Return the realised reward. The curve is recomputed only when stale, and the bid only when it may change."""
    tried, won, shown = np.zeros(n + 1), np.zeros(n + 1), np.zeros(n + 1)
    F, e, U, gains = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    bids, G = np.arange(n) / n, np.arange(n + 2) / (n + 1)
    stale, last, rung, total = True, -1.0, 0, 0.0
    for t in range(len(price)):
        v = value[t]
        if stale:
            kaplan_meier_curve(kind, float(t), tried, won, shown, G, F, e, U)
        if stale or v != last:
            count = min(int((v + TIE) * n) + 1, n)
            for i in range(count):
                gains[i] = (v - bids[i]) * U[i]
            enough, rung = largest(gains[:count]) - TIE, 0
            while gains[rung] < enough:
                rung += 1
        wins = bids[rung] >= price[t] - TIE
        total += (v - bids[rung]) * wins
        tried[rung] += 1
        won[rung] += wins
        if kind != WIN_LOSE:
            shown[losers(price[t], n)] += (kind == FULL) | (wins == (kind == PRICE_IF_WON))
        visits = int(tried[rung])
        stale, last = visits < 16 * (visits & -visits), v
    return total


@fast
def graph_hedge(kind, n, value, price, draw):
    """Return the expected reward at the adaptive rate. Weights are multiplied, and rebuilt from scores at times."""
    bids, R, w, decay = np.arange(n) / n, np.zeros(n), np.ones(n), np.zeros(n)
    factor, scratch = np.zeros(n), np.zeros(n)
    log_n, gap, rate, mass, total = math.log(n), 0.0, 9.0 + n, float(n), 0.0
    for t in range(len(price)):
        if log_n < rate * (1 + gap) or t % 256 == 0:
            rate, best = 2.0 ** (math.floor(8 * math.log2(log_n / (1 + gap))) / 8), R.max()
            for i in range(n):
                R[i] -= best
                w[i], decay[i] = max(rate * R[i], -200.0), -rate * bids[i]
            exp_in_place(w, scratch)
            exp_in_place(decay, scratch)
            mass = sums(w, bids)[0]
        v = value[t]
        top = losers(v, n)
        cut = min(losers(price[t], n), top)
        lost_mass, lost_moment = sums(w[:cut], bids[:cut])
        won_mass, won_moment = sums(w[cut:top], bids[cut:top])
        total += (v * won_mass - won_moment) / mass
        estimate, start = v * won_mass - won_moment, cut

        if kind != FULL:
            # Skip whole runs of 16 experts, whose sums vectorise.
            target, pick = draw[t] * mass, 0
            while pick + 16 < n:
                run = 0.0
                for i in range(16):
                    run += w[np.uint64(pick + i)]
                if run > target:
                    break
                target, pick = target - run, pick + 16
            while pick < n - 1 and w[pick] <= target:
                target, pick = target - w[pick], pick + 1
            wins = min(bids[pick], v) >= price[t] - TIE
            estimate += v * lost_mass - lost_moment
            start = 0
            if kind == PRICE_IF_WON:
                start, tail = cut if wins else min(pick + 1, top), mass
                for i in range(start):
                    factor[i], tail = tail, tail - w[i]
                for i in range(start):
                    charge = (v - bids[i]) * mass / factor[i]
                    estimate -= w[i] * charge
                    R[i] += v - bids[i] - charge
                    factor[i] = max(rate * (v - bids[i] - charge), -200.0)
            elif kind == PRICE_IF_LOST and not wins:
                start, times = cut, mass / lost_mass if v >= price[t] - TIE else 1.0
                estimate -= times * (v * lost_mass - lost_moment)
                for i in range(start):
                    R[i] += (v - bids[i]) * (1 - times)
                    factor[i] = max(rate * (v - bids[i]) * (1 - times), -200.0)
            elif not wins and pick < top:
                charge = (v - bids[pick]) * mass / w[pick]
                estimate, R[pick] = estimate - w[pick] * charge, R[pick] - charge
                w[pick] *= math.exp(-rate * charge)
            if start:
                exp_in_place(factor[:start], scratch[:start])
                for i in range(start):
                    w[i] *= factor[i]
        growth, own, scores, decays, offered = (
            math.exp(rate * v),
            w[start:top],
            R[start:top],
            decay[start:top],
            bids[start:top],
        )
        for i in range(len(own)):
            own[i] *= growth * decays[i]
            scores[i] += v - offered[i]
        after = 0.0
        for i in range(n):
            after += w[i]
        gap += math.log(after / mass) / rate - estimate / mass
        mass = after
    return total


@fast
def fixed_share(n, rate, share, offsets, value, price, hint):
    """Return the expected reward. Only the winners are visited: what all experts were given is kept in `added`."""
    bids, count = np.arange(n) / n, n + len(offsets)
    decay, hint_decay, w = np.exp(-rate * bids), np.exp(-rate * offsets), np.full(count, 1 / count)
    hinted, mass, added, total = w[n:], 1.0, 0.0, 0.0
    for t in range(len(price)):
        v, top = value[t], losers(value[t], n)
        cut, growth = min(losers(price[t], n), top), math.exp(rate * v)
        own, offered, decays = w[cut:top], bids[cut:top], decay[cut:top]
        earned = rise = 0.0
        for i in range(len(own)):
            weight = own[i] + added
            more = weight * (growth * decays[i] - 1)
            own[i] += more
            earned, rise = earned + weight * (v - offered[i]), rise + more
        if len(offsets):
            least, margin = price[t] - TIE - hint[t], v - hint[t]
            growth = math.exp(rate * margin)
            for i in range(len(offsets)):
                weight = (hinted[i] + added) * ((offsets[i] >= least) & (offsets[i] < margin))
                more = weight * (growth * hint_decay[i] - 1)
                hinted[i] += more
                earned, rise = earned + weight * (margin - offsets[i]), rise + more
        total += earned / mass
        mass = (mass + rise) / (1 - share)
        added += mass * share / count
        if t % 64 == 63:
            for i in range(count):
                w[i] = (w[i] + added) / mass
            mass, added = 1.0, 0.0
    return total


@fast
def hedge(n, value, price):
    """Return Hedge's expected reward at the anytime rate, with the vectorised `exp` and a maximum every 16 rounds."""
    bids, R, w, scratch = np.arange(n) / n, np.zeros(n), np.zeros(n), np.zeros(n)
    best = total = 0.0
    for t in range(len(price)):
        rate, v, top = min(0.25, math.sqrt(math.log(n) / (t + 1))), value[t], losers(value[t], n)
        cut = min(losers(price[t], n), top)
        if t % 16 == 0:
            best = largest(R)
        for i in range(n):
            w[i] = max(rate * (R[i] - best), -200.0)
        exp_in_place(w, scratch)
        mass, moment = sums(w[cut:top], bids[cut:top])
        total += (v * mass - moment) / (mass + sums(w[:cut], bids[:cut])[0] + sums(w[top:], bids[top:])[0])
        scores, offered = R[cut:top], bids[cut:top]
        for i in range(len(scores)):
            scores[i] += v - offered[i]
    return total
