"""The names of policies, instances and oracles. Each is imported only when it is asked for."""

import functools
import pkgutil
import reprlib
import tomllib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fastbid.description import Description, suggest
from fastbid.errors import InputError
from fastbid.user.code import is_reference, load
from fastbid.user.fingerprint import fingerprint, reference_to

if TYPE_CHECKING:
    from fastbid.oracles.base import Oracle
    from fastbid.policies.base import Policy

POLICIES = {
    "hedge": "fastbid.policies.hedge:Hedge",
    "interval-hedge": "fastbid.policies.interval_hedge:IntervalHedge",
    "point-hedge": "fastbid.policies.point_hedge:PointHedge",
    "hint-bidder": "fastbid.policies.hint_bidder:HintBidder",
    "step-hedge": "fastbid.policies.step_hedge:StepHedge",
    "sew": "fastbid.policies.sew:SEW",
    "meta": "fastbid.policies.meta:Meta",
    "combination": "fastbid.policies.combination:Combination",
    "linear-shading": "fastbid.policies.linear_shading:LinearShading",
    "empirical": "fastbid.policies.empirical:Empirical",
    "auto": "fastbid.policies.auto:Auto",
}
INSTANCES = {
    "two-price": "fastbid.instances.two_price:TwoPrice",
    "iid": "fastbid.instances.iid:IID",
    "switching": "fastbid.instances.switching:Switching",
    "drifting": "fastbid.instances.drifting:Drifting",
}
ORACLES = {
    "lipschitz": "fastbid.oracles.lipschitz:Lipschitz",
    "constant": "fastbid.oracles.constant:Constant",
    "omniscient": "fastbid.oracles.omniscient:Omniscient",
}
_NAMES = {reference: name for table in (POLICIES, INSTANCES, ORACLES) for name, reference in table.items()}
_DERIVE = (
    "derive a class from fastbid.CustomPolicy, with the methods start(self, setting), "
    "bid(self, state, value, hint, sigma) and observe(self, state, value, hint, sigma, price)"
)
_built_in = functools.cache(pkgutil.resolve_name)


def find(table: Mapping[str, str], name: Any, kind: str) -> Any:
    """What a built-in name, or a user's `module:name`, stands for."""
    if is_reference(name):
        return load(name)
    if not isinstance(name, str) or name not in table:
        raise InputError(f"unknown {kind} {name!r}; {suggest(str(name), table)}")
    return _built_in(table[name])


def name_of(code: Any) -> str:
    reference = reference_to(code)
    return _NAMES.get(reference, reference)


def is_built_in(code: Any) -> bool:
    return reference_to(code) in _NAMES


def oracle_named(name: str) -> "Oracle":
    if not isinstance(name, str) or name not in ORACLES:
        raise InputError(f"unknown oracle {name!r}; {suggest(str(name), ORACLES)}")
    oracle: Oracle = _built_in(ORACLES[name])()
    return oracle


def as_policy(described: Any) -> "Policy":
    """A policy from itself, from a table with a `name`, or from text such as `hedge:grid=300,rate=adaptive`."""
    from fastbid.policies.base import Policy

    if isinstance(described, Policy):
        return described
    arguments = _parse(described) if isinstance(described, str) else described
    if not isinstance(arguments, Mapping) or "name" not in arguments:
        raise InputError(_why_no_policy(described))
    arguments = dict(arguments)
    kind = find(POLICIES, arguments.pop("name"), "policy")
    if not (isinstance(kind, type) and issubclass(kind, Policy)):
        raise InputError(_why_no_policy(kind))
    return kind(**arguments)


def _why_no_policy(thing: Any) -> str:
    from fastbid.policies.base import Policy

    if isinstance(thing, type) and issubclass(thing, Policy):
        return f"{thing.__name__} is a class of policies; add () to make one"
    if isinstance(thing, type) or hasattr(thing, "bid"):
        return f"{reference_to(thing)} is not a policy; {_DERIVE}"
    if callable(thing):
        return f"{reference_to(thing)} is not a policy; add it to one, as in Hedge(experts=[…]), or {_DERIVE}"
    return f'{reprlib.repr(thing)} is not a policy; give one such as Hedge(), or a table with name = "hedge"'


def _parse(text: str) -> dict[str, Any]:
    head, equals, _ = text.partition("=")
    name = head.rpartition(":")[0] if equals else text
    if not name or name.partition(":")[0] in POLICIES.keys() - {name}:
        raise InputError(f"policy {text!r}: write its arguments as in 'interval-hedge:q=2,grid=300'")
    arguments: dict[str, Any] = {"name": name.strip()}
    pending = ""
    for part in text[len(name) + 1 :].split(",") if equals else []:
        pending += part
        if pending.count("[") > pending.count("]"):
            pending += ","
            continue
        key, _, value = (word.strip() for word in pending.partition("="))
        arguments[key] = _parse_value(value)
        pending = ""
    if pending:
        raise InputError(f"policy {text!r}: a [ is never closed")
    return arguments


def _parse_value(text: str) -> Any:
    """As TOML, but words need no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if text.startswith("[") and text.endswith("]"):
            return [_parse_value(each.strip()) for each in text[1:-1].split(",")]
        return float(text) if text.replace(".", "", 1).isdecimal() else text


def spell(thing: Any, *, exact: bool = False) -> Any:
    """A description as plain data, as in a study file.

    `exact` gives all that decides its results: its arguments, its revision, and a hash of users' code.
    """
    if isinstance(thing, Description):
        arguments = thing.distinctive() if exact else thing.given()
        spelled = {"name": name_of(type(thing)), **spell(arguments, exact=exact)}
        if exact:
            spelled["revision"] = thing.revision if is_built_in(type(thing)) else fingerprint(type(thing))
        return spelled
    if isinstance(thing, Mapping):
        return {key: spell(value, exact=exact) for key, value in thing.items()}
    if isinstance(thing, list | tuple):
        return [spell(each, exact=exact) for each in thing]
    if callable(thing):
        return f"{reference_to(thing)}@{fingerprint(thing)}" if exact else reference_to(thing)
    return thing.tolist() if hasattr(thing, "tolist") else thing


def label_of(described: Any) -> str:
    """A policy's name and arguments, as `as_policy` reads them."""
    spelled = spell(described)
    if isinstance(spelled, dict) and "name" in spelled:
        arguments = ",".join(f"{key}={label_of(value)}" for key, value in spelled.items() if key != "name")
        return f"{spelled['name']}:{arguments}" if arguments else spelled["name"]
    if isinstance(spelled, list):
        return f"[{','.join(map(label_of, spelled))}]"
    if isinstance(spelled, float):
        return repr(spelled).removesuffix(".0")
    return str(spelled).lower() if isinstance(spelled, bool) else str(spelled)
