"""Print the client CPU time of toolcall and other libraries, on the same work against a loopback server.

  call    one request with 20 tools and 101 messages
  stream  one streamed call with 38 KB of arguments in 12-character deltas
  live    the same, reading the partial arguments after every delta
  agent   25 steps with two parallel calls in each
  cold    a new process, up to the answer to its first `call`

A cell is empty where the library has no feature for that work. LangChain's `live` takes many seconds,
so it is measured once. The environments are kept in `toolcall-compare`, in the user's cache folder.
"""

import argparse
import sys

from benchmarks import work

from .environments import install
from .libraries import LIBRARIES, WORKLOADS
from .rounds import run_rounds
from .table import print_table
from .tasks import task_for


def parse_options():
    names = [library.name for library in LIBRARIES]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.compare", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--libraries", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="the turns that each library takes (default: 5)")
    parser.add_argument(
        "--seconds", type=float, default=0.3, help="a turn repeats its work for this much CPU time (default: 0.3)"
    )
    parser.add_argument("--no-install", action="store_true", help="run every library in the current environment")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def interpreter_for(library, options):
    if options.no_install:
        return sys.executable
    print(f"Installing {library.name}", file=sys.stderr)
    return install(library)


def main():
    options = parse_options()
    libraries = [library for library in LIBRARIES if library.name in options.libraries]
    workloads = [workload for workload in WORKLOADS if workload in options.workloads]
    interpreters = {library: interpreter_for(library, options) for library in libraries}

    with work.server() as url:
        tasks = [task_for(workload, url) for workload in workloads]
        timings = run_rounds(interpreters, tasks, options.rounds, options.seconds)
    print_table(libraries, workloads, timings)


if __name__ == "__main__":
    main()
