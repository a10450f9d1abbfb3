"""`fastbid demo`."""

import argparse
from pathlib import Path
from typing import Any

from fastbid.cli.run import add_threads


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("demo", help="a small real study: results, fitted exponents and a report")
    parser.add_argument("-o", "--output", metavar="DIR", default="fastbid-demo", help="default: fastbid-demo")
    add_threads(parser)
    parser.set_defaults(handler=_demo, resumes=True)


def _demo(arguments: argparse.Namespace) -> None:
    from fastbid.study.run import run
    from fastbid.study.study import Study, built_in_studies

    folder = Path(arguments.output)
    folder.mkdir(parents=True, exist_ok=True)
    results = run(
        Study.from_file(built_in_studies()["demo"]), folder / "results.h5", threads=arguments.threads
    )
    print(results, results.fit(), sep="\n\n")
