"""A policy is a frozen description; a learner is a policy at work."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastbid.description import Description
from fastbid.errors import InputError
from fastbid.rounds import Floats, Rounds, Setting

if TYPE_CHECKING:
    from fastbid.live.bidder import Bidder

# The model's own quantities by name, each with a leading axis of trials. Never a kernel's layout.
State = dict[str, NDArray[Any]]


class Cost(NamedTuple):
    """A rough forecast for one trial. It orders work, feeds estimates and refuses what cannot fit."""

    nanoseconds: float  # a round
    memory: float  # bytes of state
    memory_per_round: float = 32  # bytes for each round of a chunk


class Learner(ABC):
    """The state of a policy in some trials. Private, since it is handed a whole chunk's prices.

    No result depends on where chunks end, on the other trials, or on which bids are sampled.
    """

    @abstractmethod
    def advance(self, rounds: Rounds, draw: Floats | None = None) -> Floats:
        """Play the rounds. Returns the outcome, `(4, trials, rounds)`.

        Its rows are REWARD and WIN (both in expectation), RATE (NaN for a policy without one) and BID, as
        named in `fastbid_kernels.pool`. `draw` holds a uniform number for each round whose bid is wanted,
        and a negative one elsewhere; the BID of other rounds is undefined.
        """

    @abstractmethod
    def bid(self, rounds: Rounds, draw: Floats) -> Floats:
        """Sample the bids, `(trials, 1)`, of one round whose price is a placeholder. Learns nothing."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None:
        """Take over what `state` returned. Two learners restored from one state go on identically."""


class Policy(Description):
    """An immutable description of how to bid. One serves `simulate`, studies, replay and live bidding."""

    def resolve(self, setting: Setting) -> Self:
        """A copy with every default filled in. Raises InputError if it cannot work in this setting."""
        return self

    @abstractmethod
    def cost(self, setting: Setting) -> Cost:
        """Called on a resolved policy."""

    @abstractmethod
    def learner(self, setting: Setting, trials: int) -> Learner:
        """Called on a resolved policy."""

    def bidder(self, **options: Any) -> "Bidder":
        """A live bidder that follows this policy. `fastbid.Bidder` lists the options."""
        from fastbid.live.bidder import Bidder

        return Bidder(self, **options)

    def _horizon(self, setting: Setting, argument: str) -> int:
        """T, which the default of `argument` needs."""
        if setting.T is None:
            raise InputError(
                f"{type(self).__name__} takes its {argument} from the number of rounds: "
                f"pass horizon= to bidder(), or set {argument} yourself"
            )
        return setting.T

    def _require_hints(self, setting: Setting, *, sigma: bool) -> None:
        if setting.hint is None or (sigma and setting.hint != "interval"):
            needed = "interval hints (a hint and its sigma)" if sigma else "hints"
            shown = "a hint but no sigma" if setting.hint else "no hint"
            other = "PointHedge" if setting.hint else "Hedge"
            raise InputError(
                f"{type(self).__name__} needs {needed}, and these rounds show {shown}: "
                f"give them, or use a policy such as {other}"
            )


def empty_outcome(rounds: Rounds) -> Floats:
    return np.empty((4, *rounds.price.shape))


def moment_order(q: float | None, setting: Setting) -> float:
    """A policy's own `q`, else the instance's, else 2."""
    return q or setting.q or 2.0
