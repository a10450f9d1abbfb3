"""Numbers, parameters and lists as short text."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any


def number(amount: float, digits: int = 4) -> str:
    if math.isnan(amount):
        return ""
    return f"{amount:,.0f}" if 10 ** (digits - 1) <= abs(amount) < 1e12 else f"{amount + 0.0:,.{digits}g}"


def shown(value: Any) -> str:
    return number(float(value)) if isinstance(value, Real) and not isinstance(value, bool) else str(value)


def settings(parameters: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in parameters.items())


def shortened(words: str, most: int) -> str:
    """The middle goes, since long labels tend to differ at their ends."""
    return words if len(words) <= most else f"{words[: most * 2 // 3]}…{words[-most // 3 :]}"


def joined(parts: Iterable[str]) -> str:
    return "; ".join(part for part in parts if part)


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def versions_text(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def slope(power: float | None) -> str:
    return "" if power is None else f"{round(power, 3) + 0.0:.3f}"
