"""Every non-decreasing map from value bins to a support of bids, weighed without listing the maps.

A map is a path through a lattice with a row for each bin and a column for each bid. Path weights span far
more than float64's range, so a *rebuild* divides the exact forward sums out of them, in the log domain. That
leaves a probability on every edge, and a total mass of 1. Rounds then multiply a row by factors of at most
1, so no path ever gains: one that is negligible at the rebuild can be dropped until the mass has shrunk so
far that it might count, and then the lattice is rebuilt from the cumulative rewards.

`dense` keeps a row for every bin. `sparse` keeps the visited bins, and crosses the others in one step.
"""
