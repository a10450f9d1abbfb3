"""Every non-decreasing map from value bins to a support of bids, weighed without listing the maps.

A map is a path through a lattice with a row for each bin and a column for each bid. Path weights span far
more than float64's range, so a *rebuild* divides the exact forward sums out of them, in the log domain. That
leaves a probability on every edge, and a total mass of 1. Rewards since then count against the best of
their row, so no path ever weighs more than it did at the rebuild. One that was negligible can be dropped
until the mass has shrunk so far that it might count, and then the lattice is rebuilt.

`dense` keeps a row for every bin. `sparse` keeps the visited bins, and crosses the others in one step.
"""
