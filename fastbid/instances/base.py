"""An instance is an adversary with every parameter chosen."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from fastbid import catalog
from fastbid.description import Count, Description, Moment, Number
from fastbid.randomness import key_of, trial_generator
from fastbid.rounds import MAX_ROUNDS, Drawn, Setting

Generators = Sequence[np.random.Generator]
# Three ways to say how accurate the hints are.
BUDGET_NAMES = ("L", "sigma", "L_exponent")


class Instance(Description):
    T: Annotated[Count, Field(le=MAX_ROUNDS)]

    # Parameters that change what is shown, and no draw.
    undrawn: ClassVar[tuple[str, ...]] = ()
    nanoseconds: ClassVar[float] = 60.0
    bytes_per_round: ClassVar[float] = 0.0

    @abstractmethod
    def setting(self) -> Setting: ...

    @abstractmethod
    def draw(self, generators: Generators) -> Iterator[Drawn]:
        """The chunks of one trial for each generator. A trial reads only its own."""

    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """Every parameter, resolved, as plain data: the columns of a results table."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """The parameters that tell this instance from others, the same however they were spelt."""

    @abstractmethod
    def definition(self) -> str:
        """Changes when the same parameters come to mean other rounds."""

    def floor(self) -> float | None:
        """The least expected pseudo-regret of any policy, where it is known."""
        return None

    def theory(self) -> float | None:
        """The minimax regret of the setting, up to constants and logarithms."""
        return None

    def source(self, seed: int) -> "Seeded":
        identity = self.identity()
        drawn = {name: value for name, value in identity.items() if name not in self.undrawn}
        return Seeded(self, self.setting(), key_of(seed, drawn), key_of(identity))


@dataclass(frozen=True)
class Seeded:
    """A trial's draws depend on the seed, the instance's parameters and the trial's number alone."""

    instance: Instance
    setting: Setting
    key: int  # of the draws
    cell: int  # of the instance in a results file

    def chunks(self, trials: range) -> Iterator[Drawn]:
        return self.instance.draw([trial_generator(self.key, trial) for trial in trials])


class HintedInstance(Instance):
    """A built-in instance. One of `L`, `sigma = L/T` and `L_exponent = log_T L` sets its hints' accuracy."""

    L: Annotated[Number, Field(ge=0)] | None = None
    sigma: Annotated[Number, Field(ge=0, le=1)] | None = None
    L_exponent: Annotated[Number, Field(le=1)] | None = None
    q: Annotated[Moment, Field(le=100)] = 2.0

    def model_post_init(self, context: Any) -> None:
        given = [name for name in BUDGET_NAMES if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each set the hints' accuracy; keep one")
        if self.L is not None and self.L > self.T:
            raise ValueError(f"L = {self.L:g} is above T = {self.T}; lower it, since σ = L/T is at most 1")

    @property
    def budget(self) -> float | None:
        """L, to 12 digits, so that all three spellings give the same."""
        exact = self.L
        if self.sigma is not None:
            exact = self.sigma * self.T
        elif self.L_exponent is not None:
            exact = self.T**self.L_exponent
        return None if exact is None else float(f"{exact:.12g}")

    def parameters(self) -> dict[str, Any]:
        budget = self.budget
        sigma = None if budget is None else float(f"{budget / self.T:.11g}")
        rest = {name: value for name, value in self if name not in BUDGET_NAMES}
        resolved = {"T": self.T, "L": budget, "sigma": sigma} | rest
        return {name: value for name, value in resolved.items() if value is not None}

    def identity(self) -> dict[str, Any]:
        rest = {name: value for name, value in self.distinctive().items() if name not in BUDGET_NAMES}
        return {"name": catalog.name_of(type(self)), "L": self.budget, **rest}

    def definition(self) -> str:
        return f"{catalog.name_of(type(self))}, revision {self.revision}"
