"""The `toolcall` command. Each command is a module with `add_arguments(parser)` and `run(options) -> int`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from toolcall import ProviderError
from toolcall.messages.types import printable

from . import check, convert, demo, parse, probe, show
from ._io import BadInput

__all__ = ["main"]

_COMMANDS = {"demo": demo, "parse": parse, "check": check, "convert": convert, "probe": probe, "show": show}

# A shell reports a command that a signal ended as 128 plus the signal's number.
_INTERRUPTED = 130
_BROKEN_PIPE = 141


class _Parser(argparse.ArgumentParser):
    """Escapes the control characters in an error, which can quote an argument."""

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 if all is well, 1 for a failure or a loss, and 2 for bad input."""
    options = _build_parser().parse_args(arguments)
    command = options.command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)

    try:
        status: int = _COMMANDS[command].run(options)
    except BadInput as error:
        _print_error(command, str(error))
        return 2
    except RecursionError:
        _print_error(command, "The input is nested too deeply.")
        return 2
    except ProviderError as error:
        _print_error(command, f"{error.kind}: {error}")
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # As in `| head`. Python would complain again when it flushes at exit.
        devnull = os.open(os.devnull, os.O_WRONLY)
        os.dup2(devnull, sys.stdout.fileno())
        return _BROKEN_PIPE
    return status


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="toolcall", description="One tool-calling interface over every LLM provider.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command_parser = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command_parser)
    return parser


def _print_error(command: str, problem: str) -> None:
    print(printable(f"toolcall {command}: {problem}"), file=sys.stderr)
