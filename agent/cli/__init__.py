"""The `toolcall` command. Each command is a module with `add_arguments(parser)` and `run(options) -> int`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from toolcall import ProviderError
from toolcall.messages.types import printable

from . import check, demo, parse, show
from ._io import BadInput

__all__ = ["main"]

_COMMANDS = {"demo": demo, "parse": parse, "check": check, "show": show}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 if all is well, 1 for a failure or a loss, and 2 for bad input."""
    parser = _Parser(prog="toolcall", description="One tool-calling interface over every LLM provider.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        status: int = _COMMANDS[options.command].run(options)
    except BadInput as error:
        status, problem = 2, str(error)
    except RecursionError:
        status, problem = 2, "The input is nested too deeply."
    except ProviderError as error:
        status, problem = 1, f"{error.kind}: {error}"
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    else:
        return status
    print(printable(f"toolcall {options.command}: {problem}"), file=sys.stderr)
    return status
