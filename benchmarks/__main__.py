"""`python -m benchmarks [--against=COMMIT] [pytest options]`: runs the benchmarks and prints their tables."""

import importlib.metadata
import json
import os
import platform
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

LIBRARIES = ("numba", "numpy", "jax", "noregret")
PEERS = ("JAX", "NumPy", "Numba", "noregret")
HEADINGS = {
    "peers": "Nanoseconds a round on one core, and how many times longer each of the others takes",
    "twins": "Each policy and oracle at its defaults, on varying values and continuous prices, in nanoseconds a round",
    "switches": "FixedShare, and the oracle piecewise with as many switches, at T = 100,000, in nanoseconds a round",
    "landscape": "Landscape by its number of columns, in nanoseconds a round",
    "shapes": "Hedge by its prices, in nanoseconds a round",
    "instances": "Drawing rounds, in nanoseconds a round",
    "loops": "A learner's nanoseconds a round, and how many times longer simulate and the best plain Numba loop take",
    "whole": "Whole commands, in seconds from starting Python",
}


def _run(options):
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "timings.json"
        command = [
            "pytest",
            "-q",
            str(Path(__file__).parent),
            "--benchmark-quiet",
            f"--benchmark-json={record}",
        ]
        status = subprocess.run([sys.executable, "-m", *command, *options], stdout=sys.stderr).returncode
        return status, json.loads(record.read_text() or "null")


def _cells(table, timings):
    """`timings` holds seconds for `whole`, and nanoseconds a round otherwise."""
    if table == "whole":
        return {column: f"{seconds:.2f}" for column, seconds in timings.items()}
    if "JAX vmap" in timings:
        timings["JAX"] = min(timings.get("JAX", float("inf")), timings.pop("JAX vmap"))
    ours = timings.get("fastbid")
    if peers := [timings[name] for name in PEERS if name in timings]:
        timings["fastest peer"] = min(peers)
    return {
        column: f"{time:,.0f}"
        if column == "fastbid" or not ours
        else f"{time / ours:,.{int(time < 10 * ours)}f}×"
        for column, time in timings.items()
    }


def _print_tables(benchmarks):
    tables = defaultdict(lambda: defaultdict(dict))
    for benchmark in benchmarks:
        cell = benchmark["extra_info"]
        for column, seconds in {cell["column"]: benchmark["stats"]["min"], **cell.get("beside", {})}.items():
            tables[cell["table"]][cell["row"]][column] = (
                seconds * 1e9 / cell["rounds"] if cell["rounds"] else seconds
            )
    for table, timings in tables.items():
        rows = {row: _cells(table, times) for row, times in timings.items()}
        widest_first = sorted(rows.values(), key=len, reverse=True)
        columns = list(dict.fromkeys(column for cells in widest_first for column in cells))
        print(f"\n{HEADINGS[table]}:\n\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for row, cells in rows.items():
            print(f"| {row} | {' | '.join(cells.get(column, '') for column in columns)} |")


if __name__ == "__main__":
    exit_status, report = _run(sys.argv[1:])
    if report:
        processor = report["machine_info"]["cpu"]
        versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
        clock = processor.get("hz_actual_friendly", "unknown clock")
        machine = f"{processor.get('brand_raw')}, {clock}, {os.cpu_count()} cores"
        print(f"{machine}; Python {platform.python_version()}, {versions}")
        _print_tables(report["benchmarks"])
    sys.exit(exit_status)
