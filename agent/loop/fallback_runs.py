"""Code that has fallen back from one agent to another must do so again when it starts again.

Otherwise the first agent, which may be well by now, would repeat what the second has done. Nothing says which run is a
fallback, so under `strict_approval` any is taken for one that serves the same call, starts after the failure, and acts.
The failure is then raised again, as a wrapper's failed attempt is.

If it was that failure which ended the tool, raising it again would get nowhere, as when one job of a batch has failed
and the others are done. Then a person is asked whether it may run.
"""

from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..errors import ThreadMismatchError
from ..hooks.pauses import Pause
from ..hooks.scope import Scope
from ..threads.child_order import ChildId
from ..threads.events import ChildFailed, ChildOpened
from ..threads.log import ThreadLog
from ..threads.tasks import is_within
from .departures import Departure, may_skip
from .earlier_logs import EarlierLog, earlier_log
from .exceptions import class_name, stand_in_for
from .log_matching import GIVING_UP


def fail_again(outer: Scope, key: str, agent_name: str | None) -> None:
    """Raise what the run raised before, if another has acted since."""
    log = outer.run.log
    path = str(outer.path)
    order = log.state.progress.child_order
    failure = order.failures.get((path, key))
    if failure is None:
        return
    later = [each for each in order.openings[failure.opening_count :] if is_within(each.scope, outer.path.task)]
    stand_ins = _logs_that_have_acted(log, later)
    if all(may_skip(outer, child, stand_in) for child, stand_in in stand_ins.items()):
        return
    # A fallback that has failed too is still to be carried on, and the code gets there through this failure.
    if failure.ended_tool and stand_ins.keys().isdisjoint(order.failures):
        raise Departure(stand_ins)
    raise _stand_in(failure.error, agent_name or "An agent")


def log_opening(outer: Scope, key: str) -> ChildOpened:
    """Log that the run starts."""
    log = outer.run.log
    path = str(outer.path)
    for other_key, other in (outer.subruns.claims | outer.subruns.on_separate_threads).items():
        if other.may_be_given_up:  # It would fail too late to count as before this run.
            log.record(ChildFailed(path, other_key, class_name(TimeoutError)))
    attempt = log.state.progress.attempts_at(outer.path.task).started
    earlier = earlier_log(log, path, key)
    opening = ChildOpened(path, key, attempt, earlier.act_count() if earlier else 0)
    log.record(opening)
    return opening


@contextmanager
def logging_failure(log: ThreadLog, opening: ChildOpened) -> Iterator[None]:
    """Log it if the run that began with `opening` fails, or goes on although it was taken to have been given up."""
    try:
        yield
    except (Exception, CancelledError) as error:
        # Code that outlives its agent's cancellation has given it a deadline, and sees a timeout.
        error_class = type(error) if isinstance(error, Exception) else TimeoutError
        _log_ending(log, opening, class_name(error_class))
        raise
    except Pause:
        _log_ending(log, opening, None)
        raise
    _log_ending(log, opening, None)


def log_cause(tool: Scope, error: Exception) -> None:
    """Log which of a tool's runs have raised the exception that ends it."""
    log = tool.run.log
    path = str(tool.path)
    with log.lock, suppress(Exception):  # A log that refuses events has an error of its own to raise.
        for key, claim in tool.subruns.claims.items():
            failure = log.state.progress.child_order.failures.get((path, key))
            if failure is not None and _is_or_holds(error, claim.error):
                log.record(ChildFailed(path, key, failure.error, ended_tool=True))


def _is_or_holds(error: BaseException, part: Exception | None) -> bool:
    if error is part:
        return True
    return isinstance(error, BaseExceptionGroup) and any(_is_or_holds(each, part) for each in error.exceptions)


def _log_ending(log: ThreadLog, opening: ChildOpened, error_class: str | None) -> None:
    child = (opening.scope, opening.key)
    # A log that refuses events has an error of its own to raise, and lets nothing more start.
    with log.lock, suppress(Exception):
        order = log.state.progress.child_order
        if order.latest.get(child) is not opening:
            return  # It has been overtaken, as after its tool's timeout.
        if error_class is not None:
            log.record(ChildFailed(*child, error_class))
        elif child in order.failures:
            log.record(opening)


def _logs_that_have_acted(parent: ThreadLog, openings: list[ChildOpened]) -> dict[ChildId, EarlierLog]:
    """Return the logs that have acted since these openings."""
    logs = {}
    for opening in openings:
        log = earlier_log(parent, opening.scope, opening.key)
        if log is not None and log.act_count() > opening.act_count:
            logs[opening.scope, opening.key] = log
    return logs


def _stand_in(error_class: str, name: str) -> Exception:
    error = stand_in_for(error_class, name) or ThreadMismatchError(f"{name} raised {error_class}.")
    error.add_note(f"Another agent has acted since, perhaps in its place, so it is not tried again. {GIVING_UP}")
    error.add_note("To be asked whether it may be, have the tool raise its error, alone or in an ExceptionGroup.")
    return error
