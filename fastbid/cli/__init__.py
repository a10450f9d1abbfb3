"""The command line: it parses, calls the library and prints.

Each module here has `add_commands(commands)`, which adds its parsers and sets `handler` on each. Handlers
import the library when they run, so that `--help` answers at once.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from fastbid import __version__
from fastbid.errors import InputError

_MODULES = ("demo", "run", "results", "report", "reproduce", "replay", "listing")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fastbid", description="Measure the regret of bidding policies in repeated first-price auctions."
    )
    parser.add_argument("--version", action="version", version=f"fastbid {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _MODULES:
        importlib.import_module(f"fastbid.cli.{name}").add_commands(commands)
    return parser


class _Terminated(KeyboardInterrupt):
    pass


def _terminate(number: int, frame: object) -> NoReturn:
    raise _Terminated


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    resumable = "; what was finished is stored, and the same command goes on from there" * hasattr(
        arguments, "resumes"
    )
    former = signal.signal(signal.SIGTERM, _terminate)
    try:
        arguments.handler(arguments)
        sys.stdout.flush()
    except InputError as error:
        print(f"fastbid: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"fastbid: {place}{error.strerror or error}{resumable}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"\nfastbid: stopped{resumable}", file=sys.stderr, flush=True)
        # Python would wait for the threads, and a kernel or a compilation cannot be interrupted.
        os._exit(128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT))
    finally:
        signal.signal(signal.SIGTERM, former)
    return 0
