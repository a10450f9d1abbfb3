"""A replay in words and a table, for a terminal or a notebook."""

import html
import math
from typing import TYPE_CHECKING

from fastbid.logs import generated

if TYPE_CHECKING:
    from fastbid.logs.results import PolicyTotals, Replay


def _decimals(amount: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(abs(amount)))) if amount else 0


def _amount(amount: float) -> str:
    text = f"{amount:,.{_decimals(amount, 4)}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _total_decimals(replay: "Replay") -> int:
    return _decimals(max(totals.reward for totals in replay.policies.values()), 5)


def facts(replay: "Replay") -> list[tuple[str, str]]:
    """A heading and a line for each thing that is known about the log."""
    rows = [f"{replay.rounds:,} " + ("made-up auctions" if replay.source == generated.NAME else "auctions")]
    if replay.skipped_rows:
        rows.append(
            f"{replay.skipped_rows:,} invalid {'row' if replay.skipped_rows == 1 else 'rows'} skipped"
        )
    if replay.merged_rows:
        rows.append(f"{replay.merged_rows:,} further bids merged into them")
    lines = [
        ("Log", f"{replay.source}: {', '.join(rows)}"),
        (
            "Money",
            f"scale {_amount(replay.scale)}; {replay.winnable_share:.1%} of the rounds can be won; "
            f"{replay.distinct_prices:,} distinct prices",
        ),
    ]
    if replay.oracle_reward is not None:
        gap = f", and at most {_amount(replay.oracle_gap)} more is possible" if replay.oracle_gap else ""
        lines.append(
            ("Oracle", f"{replay.oracle} earns {replay.oracle_reward:,.{_total_decimals(replay)}f}{gap}")
        )
    if (hints := replay.hints) is None:
        return [*lines, ("Hints", "none; --hint-by builds them from the columns that you name")]
    lines += [
        ("Hints", f"{hints.origin}; L = {_amount(hints.L)}"),
        (
            "Error",
            f"root mean square {_amount(hints.error)} ({_amount(hints.no_context_error)} with no context); "
            f"mean {_amount(hints.absolute_error)} ({_amount(hints.no_context_absolute_error)})",
        ),
    ]
    if hints.sigma is not None:
        verdict = "honest" if hints.honest else "not honest, too small"
        within = f"{hints.within_two_sigma:.1%} of the errors are within 2 sigma"
        lines.append(("Sigma", f"{verdict}: root mean square {_amount(hints.sigma)}; {within}"))
    return lines


def table(replay: "Replay") -> list[list[str]]:
    """A header, then the policies from the best down."""
    decimals = _total_decimals(replay)

    def row(label: str, totals: "PolicyTotals") -> dict[str, str]:
        cells = {
            "policy": label,
            "reward": f"{totals.reward:,.{decimals}f}",
            "of oracle": "" if totals.share_of_oracle is None else f"{totals.share_of_oracle:.1%}",
            "win rate": f"{totals.win_rate:.1%}",
            "spend": f"{totals.spend:,.{decimals}f}",
        }
        if (lift := totals.lift) and (bare := totals.without_hints):
            unit, form = (1.0, f"+z,.{decimals}f") if lift.relative is None else (bare.reward, "+z.1%")
            cells |= {
                "without hints": f"{bare.reward:,.{decimals}f}",
                "lift": f"{lift.estimate / unit:{form}}",
            }
            if lift.low is not None and lift.high is not None:
                cells["95% interval"] = f"{lift.low / unit:{form}} to {lift.high / unit:{form}}"
        return cells

    rows = [row(*each) for each in sorted(replay.policies.items(), key=lambda each: -each[1].reward)]
    header = [name for name in max(rows, key=len) if any(cells.get(name) for cells in rows)]
    return [header, *([cells.get(name, "") for name in header] for cells in rows)]


def as_text(replay: "Replay") -> str:
    rows = table(replay)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{heading:8}{line}" for heading, line in facts(replay)] + [""]
    lines += [
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for label, *cells in rows
    ]
    return "\n".join(lines)


def as_html(replay: "Replay") -> str:
    def tags(name: str, cells: list[str]) -> str:
        return "".join(f"<{name}>{html.escape(cell)}</{name}>" for cell in cells)

    header, *rows = table(replay)
    notes = "<br>".join(f"{tags('b', [heading])} {html.escape(line)}" for heading, line in facts(replay))
    body = "".join(f"<tr>{tags('td', cells)}</tr>" for cells in rows)
    return f"<p>{notes}</p><table><thead><tr>{tags('th', header)}</tr></thead><tbody>{body}</tbody></table>"
