"""Small real results for the tests of plots and pages."""

import numpy as np
import pandas as pd

import fastbid

AWKWARD = ["_first $x^$ \\frac", "<script>alert(1)</script> & 中文"]


def study(folder, name="results", shard=None, **changes):
    arguments = {
        "instance": {"name": "two-price"},
        "sweep": {"T": [256, 512, 1024], "sigma": [0.02, 0.05, 0.125]},
        "worst_of": {"gap": [1, 2]},
        "policies": {"plain": fastbid.Hedge(), "hinted": fastbid.IntervalHedge()},
        "trials": 6,
    }
    return fastbid.run(fastbid.Study(**arguments | changes), folder / f"{name}.h5", threads=1, shard=shard)


def replay(rounds=600, **changes):
    random = np.random.default_rng(3)
    price = random.uniform(10, 80, rounds)
    log = pd.DataFrame(
        {
            "price": price,
            "value": random.uniform(50, 100, rounds),
            "hint": price + random.normal(0, 2, rounds),
        }
    )
    policies = {"plain": fastbid.Hedge(grid=32), "hinted": fastbid.PointHedge(grid=32)}
    arguments = {"policies": policies, "price": "price", "value": "value", "hint": "hint", "threads": 1}
    return fastbid.replay(log, **arguments | changes)
