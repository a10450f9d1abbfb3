"""How every benchmark is timed."""


def measure(benchmark, call, rounds, repeats=3, **cell):
    """The least of some calls after one to warm up. `cell` says where it goes in which table."""
    benchmark.extra_info.update(cell, rounds=rounds)
    return benchmark.pedantic(call, rounds=repeats, warmup_rounds=1)
