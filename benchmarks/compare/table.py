"""Prints the timings as the Markdown table in docs/performance.md."""

import statistics

from benchmarks import work

from .libraries import Role


def print_table(libraries, workloads, timings):
    work.print_header("CPU ms, median (range)", *workloads)
    for library in libraries:
        cells = [summary(timings.get((library.name, workload)), milliseconds) for workload in workloads]
        work.print_row(library.title, *cells)

    peers = [library for library in libraries if library.role is Role.PEER]
    for library in libraries:
        if peers and library.role is Role.OURS:
            cells = [summary(ratios(library, peers, workload, timings), "{:.2f}".format) for workload in workloads]
            work.print_row(f"Fastest peer ÷ {library.title}", *cells)


def ratios(ours, peers, workload, timings):
    """Return, for each round, the time of that round's fastest peer divided by ours."""
    peer_timings = [timings[peer.name, workload] for peer in peers if workload in peer.workloads]
    if not peer_timings:
        return []

    found = []
    for number, our_ms in enumerate(timings[ours.name, workload]):
        fastest_ms = min(in_round(times, number) for times in peer_timings)
        found.append(fastest_ms / our_ms)
    return found


def in_round(times, number):
    """A time that was measured once stands for every round."""
    return times[0] if len(times) == 1 else times[number]


def summary(values, show):
    if not values:
        return ""
    if len(values) == 1:
        return f"{show(values[0])} (once)"
    return f"{show(statistics.median(values))} ({show(min(values))} to {show(max(values))})"


def milliseconds(value):
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}"
