"""What a policy reads beside values and prices, and what is left of it without that."""

from fastbid import catalog
from fastbid.policies.base import Policy
from fastbid.policies.combination import Combination
from fastbid.policies.ladder_policy import LadderPolicy

_BLIND = {"hedge", "linear-shading", "sew"}
_BY_CONTEXT = {"empirical", "auto"}


def reads_hints(policy: Policy) -> bool:
    """False only where that is certain, so users' own code always counts as reading them."""
    name, rate = catalog.name_of(type(policy)), getattr(policy, "rate", None)
    if name not in catalog.POLICIES or rate == "hinted" or callable(rate) or getattr(policy, "experts", ()):
        return True
    if isinstance(policy, Combination):
        return policy.hints or any(map(reads_hints, policy.members))
    if name == "interval-hedge" and rate is None:  # which stands for "hinted"
        return True
    return name not in {*_BLIND, "empirical"} and getattr(policy, "hints", True)


def reads_context(policy: Policy) -> bool:
    name = catalog.name_of(type(policy))
    if name == "combination" and isinstance(policy, Combination):
        return any(map(reads_context, policy.members))
    if name in _BY_CONTEXT:
        return getattr(policy, "hints", True) and getattr(policy, "depth", None) != 0
    return name not in catalog.POLICIES


def without_hints(policy: Policy) -> Policy | None:
    """The same policy at the same rate with no bid that uses a hint or a context; None if there is none.

    It still has to be shown σ if its rate is "hinted".
    """
    name = catalog.name_of(type(policy))
    if not reads_hints(policy) and not reads_context(policy):
        return policy
    if name == "empirical":
        return policy.replace(depth=0)
    if name == "combination" and isinstance(policy, Combination):
        members = [bare for member in policy.members if (bare := without_hints(member)) is not None]
        return policy.replace(members=members, hints=False) if members else None
    if isinstance(policy, LadderPolicy) and policy.experts:
        return None
    if "hints" in type(policy).model_fields:
        return policy.replace(hints=False)
    return policy if name in _BLIND else None
