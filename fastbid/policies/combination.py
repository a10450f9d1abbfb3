from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from fastbid import catalog
from fastbid.description import Moment
from fastbid.policies.base import Cost, Learner, Policy, moment_order
from fastbid.policies.experts import count_hint_experts, hint_experts
from fastbid.policies.ladders import LadderFamily
from fastbid.policies.pool import PoolLearner, require_rate_inputs
from fastbid.policies.rates import Rate
from fastbid.rounds import Setting


def _as_policies(members: Any) -> Any:
    return tuple(map(catalog.as_policy, members)) if isinstance(members, list | tuple) else members


class Combination(Policy):
    """Exponential weights over any policies; a member's reward is its expected reward.

    `hints=True` adds each hint expert as one more member.
    """

    members: Annotated[tuple[Policy, ...], Field(min_length=1), BeforeValidator(_as_policies)]
    rate: Rate = "adaptive"
    hints: bool = False
    q: Moment | None = None

    def resolve(self, setting: Setting) -> Self:
        require_rate_inputs(self.rate, setting, type(self).__name__)
        members = tuple(member.resolve(setting) for member in self.members)
        return self.model_copy(update={"members": members, "q": moment_order(self.q, setting)})

    def cost(self, setting: Setting) -> Cost:
        costs = [member.cost(setting) for member in self.members]
        experts = count_hint_experts(setting) if self.hints else 0
        return Cost(
            sum(cost.nanoseconds + 20 for cost in costs) + 80 + 8 * experts,
            sum(cost.memory for cost in costs),
            max(cost.memory_per_round for cost in costs) + 32 * (len(costs) + 1) + 8 * experts,
        )

    def learner(self, setting: Setting, trials: int) -> Learner:
        q = moment_order(self.q, setting)
        return PoolLearner(
            trials,
            LadderFamily(),
            rate=self.rate,
            q=q,
            experts=hint_experts(setting, q) if self.hints else (),
            expert_count=count_hint_experts(setting) if self.hints else 0,
            members=[member.learner(setting, trials) for member in self.members],
        )
