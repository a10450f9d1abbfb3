"""The state of something that has parts with states of their own."""

from collections.abc import Mapping
from typing import Protocol

from fastbid.policies.base import State


class Stateful(Protocol):
    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


def joint_state(parts: Mapping[str, Stateful]) -> State:
    return {f"{name}/{key}": array for name, part in parts.items() for key, array in part.state().items()}


def restore_parts(parts: Mapping[str, Stateful], state: State) -> None:
    for name, part in parts.items():
        prefix = f"{name}/"
        part.restore({key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)})
