"""A database's threads, or one of them as a conversation. None of the agent's code is needed."""

from collections.abc import Iterator
from pathlib import Path

from toolcall import AIMessage, BaseMessage, ToolMessage
from toolcall._internal.json import dumps

from ..errors import ThreadStoreError
from ..threads.access import Threads
from ..threads.interrupts import Interrupt
from ..threads.savers.base import Saver
from ..threads.savers.postgres import PostgresSaver
from ..threads.savers.sqlite import SqliteSaver
from ..threads.schema import StateSchema
from ..threads.state import ThreadState
from ..threads.status import ThreadStatus, status_of
from ._io import BadInput, Line, call_text, counted, reply_lines, say, say_lines

_URL_PREFIXES = ("postgresql://", "postgres://")
_SQLITE_HEADER = b"SQLite format 3\0"


def is_thread_database(source: str) -> bool:
    """Return whether `source` is a PostgreSQL URL or a SQLite file."""
    if source.startswith(_URL_PREFIXES):
        return True
    try:
        if not Path(source).is_file():  # A pipe can be read only once.
            return False
        with open(source, "rb") as file:
            return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    except OSError:
        return False


def show_threads(source: str, thread_id: str | None = None) -> None:
    """List the threads at a SQLite path or a PostgreSQL URL, or print one. Nothing is changed."""
    try:
        with _open_read_only(source) as saver:
            threads = Threads(saver, StateSchema(), {})
            if thread_id is None:
                _list(threads)
            else:
                _show(threads.read(thread_id), thread_id)
    except (ThreadStoreError, ImportError, TypeError) as error:
        raise BadInput(str(error)) from error


def _open_read_only(source: str) -> Saver:
    if source.startswith(_URL_PREFIXES):
        return PostgresSaver(source, read_only=True)
    return SqliteSaver(source, read_only=True)


def _list(threads: Threads) -> None:
    thread_ids = threads.saver.list_threads()
    say(counted(len(thread_ids), "thread"))
    for thread_id in thread_ids:
        try:
            status = _status(threads.read(thread_id))
        except ThreadStoreError as error:
            status = str(error)
        say(f"  {dumps(thread_id)}  {status}")


def _show(state: ThreadState, thread_id: str) -> None:
    if not state.uid:
        raise BadInput(f"There is no thread {thread_id!r}. Leave --thread out to list them.")
    say(f"{dumps(thread_id)}  {_status(state)}\n")
    lines = []
    for message in state.current_values()["messages"]:
        lines += _message_lines(message)
    say_lines(lines)

    progress = state.progress
    for call in state.open_calls():
        if call["id"] not in progress.results:
            label = "started" if progress.attempts_at(call["id"]).is_unfinished else "open"
            say_lines([(label, f"{call_text(call)}\ntool_call_id {call['id']}")])
    for question in progress.pending.values():
        say()
        say_lines(_question_lines(question))


def _status(state: ThreadState) -> str:
    status = status_of(state)
    detail = ""
    if status is ThreadStatus.PAUSED:
        detail = f" on {counted(len(state.progress.pending), 'question')}"
    elif status is ThreadStatus.UNFINISHED:
        detail = f", at {state.next_step}"
    message_count = len(state.current_values()["messages"])
    return f"{counted(message_count, 'message')}, {status}{detail}"


def _message_lines(message: BaseMessage) -> list[Line]:
    if isinstance(message, AIMessage):
        return reply_lines(message)
    if isinstance(message, ToolMessage):
        label = "error" if message.status == "error" else "result"
    else:
        label = "user" if message.type == "human" else message.type
    return [(label, message.text)]


def _question_lines(question: Interrupt) -> Iterator[Line]:
    yield "interrupt", question.id
    value = question.value
    fields = value if isinstance(value, dict) else {}
    calls = fields.get("action_requests", [fields])
    shows_its_calls = len(calls) == len(question.reviews) and all("name" in call and "args" in call for call in calls)
    if not shows_its_calls:
        yield "asks", value if isinstance(value, str) else repr(value)
        calls = [{"name": review["name"], "args": "..."} for review in question.reviews]

    label = "in doubt" if fields.get("type") == "tool_in_doubt" else "pending"
    for call, review in zip(calls, question.reviews, strict=True):
        choices = ", ".join(review["allowed_decisions"])
        as_it_will_run = {"name": call["name"], "args": call.get("resolved_args", call["args"])}
        yield label, f"{call_text(as_it_will_run)}\ntool_call_id {review['tool_call_id']}: {choices}"
