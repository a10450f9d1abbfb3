"""Which policies a replay runs, and which of them it runs again without hints."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastbid import catalog
from fastbid.errors import InputError
from fastbid.policies.base import Policy
from fastbid.policies.unhinted import reads_context, reads_hints, without_hints
from fastbid.rounds import Setting

# A grid of T costs O(√T) a round, so on longer logs the usual policies get this one.
_LONG_LOG, _LONG_LOG_GRID = 2**18, 2**14


def usual_policies(setting: Setting) -> list[str]:
    ladders = ["hedge", "linear-shading"]
    if setting.hint:
        ladders.append("point-hedge")
    if setting.hint == "interval":
        ladders.append("interval-hedge")
    if (setting.T or 0) > _LONG_LOG:
        ladders = [f"{name}:grid={_LONG_LOG_GRID}" for name in ladders]
    meta = "meta:bins=1024,levels=10" if (setting.T or 0) > 2**20 else "meta"
    return ["auto", "empirical", meta, *ladders, *(["hint-bidder"] if setting.hint == "interval" else [])]


def labelled(policies: Any, setting: Setting) -> dict[str, Policy]:
    """Resolved policies by label: a mapping's key, the text that named one, or its name and arguments."""
    if policies is None:
        policies = usual_policies(setting)
    if not isinstance(policies, Mapping):
        listed = policies if isinstance(policies, Sequence) and not isinstance(policies, str) else [policies]
        policies = {}
        for each in listed:
            label = each if isinstance(each, str) else catalog.label_of(catalog.as_policy(each))
            if policies.setdefault(label, each) != each:
                raise InputError(
                    f"two policies are called {label}: pass a dictionary from labels to policies"
                )
    if not policies:
        raise InputError("no policy was given: name one, or leave the choice to replay")
    return {str(label): catalog.as_policy(each).resolve(setting) for label, each in policies.items()}


def unhinted_twins(policies: Mapping[str, Policy], setting: Setting) -> dict[str, Policy]:
    twins = {}
    for label, policy in policies.items():
        helped = (setting.hint and reads_hints(policy)) or (setting.context_columns and reads_context(policy))
        if helped and (twin := without_hints(policy)) is not None and twin != policy:
            twins[label] = twin.resolve(setting)
    return twins
