"""The best non-decreasing, 1-Lipschitz function."""

from fastbid.oracles.constant import Constant


class Lipschitz(Constant):
    """With one distinct value, the best single bid."""
