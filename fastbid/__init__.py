"""Measure the regret of bidding policies in repeated first-price auctions.

Names are imported when first used, so that the command line starts without Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_MODULES = {
    "Auctions": "auctions",
    "Auto": "policies.auto",
    "Bidder": "live.bidder",
    "Combination": "policies.combination",
    "CustomPolicy": "user.policy",
    "Empirical": "policies.empirical",
    "Hedge": "policies.hedge",
    "HintBidder": "policies.hint_bidder",
    "InputError": "errors",
    "IntervalHedge": "policies.interval_hedge",
    "LinearShading": "policies.linear_shading",
    "Meta": "policies.meta",
    "PointHedge": "policies.point_hedge",
    "Policy": "policies.base",
    "Results": "store.results",
    "SEW": "policies.sew",
    "Setting": "rounds",
    "Simulation": "engine.simulate",
    "StepHedge": "policies.step_hedge",
    "Study": "study.study",
    "check": "user.check",
    "draw": "study.draw",
    "load": "store.load",
    "merge": "store.merge",
    "read_log": "logs.read",
    "replay": "logs.replay",
    "run": "study.run",
    "simulate": "engine.simulate",
}
__all__ = sorted(_MODULES)

if TYPE_CHECKING:
    from fastbid.auctions import Auctions as Auctions
    from fastbid.engine.simulate import Simulation as Simulation
    from fastbid.engine.simulate import simulate as simulate
    from fastbid.errors import InputError as InputError
    from fastbid.live.bidder import Bidder as Bidder
    from fastbid.logs.read import read_log as read_log
    from fastbid.logs.replay import replay as replay
    from fastbid.policies.auto import Auto as Auto
    from fastbid.policies.base import Policy as Policy
    from fastbid.policies.combination import Combination as Combination
    from fastbid.policies.empirical import Empirical as Empirical
    from fastbid.policies.hedge import Hedge as Hedge
    from fastbid.policies.hint_bidder import HintBidder as HintBidder
    from fastbid.policies.interval_hedge import IntervalHedge as IntervalHedge
    from fastbid.policies.linear_shading import LinearShading as LinearShading
    from fastbid.policies.meta import Meta as Meta
    from fastbid.policies.point_hedge import PointHedge as PointHedge
    from fastbid.policies.sew import SEW as SEW
    from fastbid.policies.step_hedge import StepHedge as StepHedge
    from fastbid.rounds import Setting as Setting
    from fastbid.store.load import load as load
    from fastbid.store.merge import merge as merge
    from fastbid.store.results import Results as Results
    from fastbid.study.draw import draw as draw
    from fastbid.study.run import run as run
    from fastbid.study.study import Study as Study
    from fastbid.user.check import check as check
    from fastbid.user.policy import CustomPolicy as CustomPolicy
else:

    def __getattr__(name: str) -> Any:
        if name == "plots":
            return importlib.import_module("fastbid.plots")
        if name not in _MODULES:
            raise AttributeError(f"module 'fastbid' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"fastbid.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
