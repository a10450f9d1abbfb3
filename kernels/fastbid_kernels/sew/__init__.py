"""SEW: a tree of four-way exponential weights, with four neighbouring nodes to a vector."""
