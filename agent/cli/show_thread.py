"""A database's threads, or one of them as a conversation. None of the agent's code is needed."""

from collections.abc import Iterator
from pathlib import Path

from toolcall import AIMessage, BaseMessage, ToolMessage
from toolcall._internal.json import dumps

from ..errors import ThreadStoreError
from ..hooks.pauses import Interrupt
from ..threads.access import Threads
from ..threads.journal import Journal
from ..threads.savers.base import Saver
from ..threads.savers.postgres import PostgresSaver
from ..threads.savers.sqlite import SqliteSaver
from ..threads.schema import StateSchema
from ._io import BadInput, Line, call_text, counted, reply_lines, say, say_lines

_URL_PREFIXES = ("postgresql://", "postgres://")


def is_thread_database(source: str) -> bool:
    """Whether `source` is a PostgreSQL URL or a SQLite file."""
    try:
        return source.startswith(_URL_PREFIXES) or _head(source) == b"SQLite format 3\0"
    except OSError:
        return False


def show_threads(source: str, thread_id: str | None = None) -> None:
    """List the threads at a SQLite path or a PostgreSQL URL, or print one. Nothing is changed."""
    try:
        with (PostgresSaver if source.startswith(_URL_PREFIXES) else SqliteSaver)(source, read_only=True) as saver:
            _list(saver) if thread_id is None else _show(saver, thread_id)
    except (ThreadStoreError, ImportError, TypeError) as error:
        raise BadInput(str(error)) from error


def _head(path: str) -> bytes:
    if not Path(path).is_file():  # A pipe can be read only once.
        return b""
    with open(path, "rb") as file:
        return file.read(16)


def _read(saver: Saver, thread_id: str) -> Journal:
    return Threads(saver, StateSchema(), {}).journal(saver._read(thread_id))


def _list(saver: Saver) -> None:
    say(counted(len(thread_ids := saver.list_threads()), "thread"))
    for thread_id in thread_ids:
        try:
            status = _status(_read(saver, thread_id))
        except ThreadStoreError as error:
            status = str(error)
        say(f"  {dumps(thread_id)}  {status}")


def _show(saver: Saver, thread_id: str) -> None:
    journal = _read(saver, thread_id)
    if not journal.uid:
        raise BadInput(f"There is no thread {thread_id!r}. Leave --thread out to list them.")
    say(f"{dumps(thread_id)}  {_status(journal)}\n")
    say_lines(line for message in journal.state()["messages"] for line in _message_lines(message))
    for call in journal.open_calls():
        if call["id"] not in journal.results:
            attempts = journal.attempts.get(call["id"])
            label = "started" if attempts and attempts.in_doubt else "open"
            say_lines([(label, f"{call_text(call)}\ntool_call_id {call['id']}")])
    for asked in journal.pending.values():
        say()
        say_lines(_question_lines(asked))


def _status(journal: Journal) -> str:
    unfinished = f"unfinished, at {journal.next}" if journal.next else "finished"
    status = f"paused on {counted(len(journal.pending), 'question')}" if journal.pending else unfinished
    return f"{counted(len(journal.state()['messages']), 'message')}, {status}"


def _message_lines(message: BaseMessage) -> list[Line]:
    if isinstance(message, AIMessage):
        return reply_lines(message)
    if isinstance(message, ToolMessage):
        return [("error" if message.status == "error" else "result", message.text)]
    return [("user" if message.type == "human" else message.type, message.text)]


def _question_lines(asked: Interrupt) -> Iterator[Line]:
    yield "interrupt", asked.id
    value = asked.value if isinstance(asked.value, dict) else {}
    calls = value.get("action_requests", [value])
    if len(calls) != len(asked.reviews) or not all("name" in call and "args" in call for call in calls):
        yield "asks", asked.value if isinstance(asked.value, str) else repr(asked.value)
        calls = [{"name": review["name"], "args": "..."} for review in asked.reviews]
    for call, review in zip(calls, asked.reviews, strict=True):
        choices = f"tool_call_id {review['tool_call_id']}: {', '.join(review['allowed_decisions'])}"
        yield "in doubt" if value.get("type") == "tool_in_doubt" else "pending", f"{call_text(call)}\n{choices}"
