"""`fastbid reproduce`."""

import argparse
from pathlib import Path
from typing import Any

from fastbid.cli.demo import save_report
from fastbid.cli.run import add_threads


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("reproduce", help="test the paper's claims, one row each")
    parser.add_argument(
        "-o", "--output", metavar="DIR", default="fastbid-reproduce", help="default: fastbid-reproduce"
    )
    parser.add_argument("--quick", action="store_true", help="few, shorter trials; a full run extends it")
    parser.add_argument(
        "--only", action="append", default=[], metavar="CLAIM", help="a name in the first column"
    )
    add_threads(parser)
    parser.set_defaults(handler=_reproduce, resumes=True)


def _reproduce(arguments: argparse.Namespace) -> None:
    from fastbid.claims.judge import reproduce

    folder = Path(arguments.output)
    print(
        reproduce(folder, only=arguments.only, quick=arguments.quick, threads=arguments.threads), flush=True
    )
    save_report(folder, folder)
