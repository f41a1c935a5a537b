"""Runs the `toolcall` command in this process."""

from typing import NamedTuple

from toolcall.agent.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run_command(capsys, *arguments):
    status = main(arguments)
    captured = capsys.readouterr()
    return Result(status, captured.out, captured.err)
