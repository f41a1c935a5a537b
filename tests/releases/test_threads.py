"""Threads that the release stored open as they did there, and finish as they did there."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing

import pytest

import toolcall.agent
from fixtures.releases.baefd8d.playing import Player
from fixtures.releases.baefd8d.scenarios import SCENARIOS
from toolcall.agent import PostgresSaver, SqliteSaver

from .pinned import RELEASE, objects_in

THREADS = RELEASE / "threads"

# Version 1 of the stored format, as the release wrote it.
EVENT_FIELDS = {
    "thread": {"uid"},
    "step": {"step", "update", "next", "calls", "offered", "strikes", "drops_answer"},
    "route": {"next"},
    "edit": {"update"},
    "tool_started": {"call", "name", "args"},
    "tool_ended": {"call", "outcome", "name", "update", "command", "goto"},
    "tool_result": {"call", "update", "command", "goto", "direct", "refused"},
    "pause": {"task", "interrupts"},
    "resume": {"answers"},
    "breakpoint": set(),
    "note": {"owner", "scope", "key", "value"},
    "child": {"scope", "key", "events"},
}
VALUE_TAGS = {
    *("bytes", "datetime", "date", "time", "timedelta", "Decimal", "UUID", "float", "message", "class"),
    *("tuple", "set", "frozenset", "dict", "Counter", "OrderedDict", "defaultdict"),
}


def dump(name):
    return (THREADS / f"{name}.sql").read_text()


def pinned(name):
    return json.loads((THREADS / f"{name}.json").read_text())


@pytest.fixture(params=SCENARIOS)
def name(request):
    return request.param


@pytest.fixture(params=["sqlite", "postgres"])
def saver(request, name, tmp_path):
    """A saver on a database that holds the release's tables, and its rows for one thread."""
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        import psycopg

        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(dump(name))
        saver = PostgresSaver(url)
    else:
        path = tmp_path / "threads.db"
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")  # The release sets this, and a dump does not keep it.
            connection.executescript(dump(name))
        saver = SqliteSaver(path)
    with saver:
        yield saver


def is_subclass(name, base_name):
    """A program that caught the release's exception also catches a subclass of it."""
    error_class = getattr(toolcall.agent, str(name), None)
    return error_class is not None and base_name in [base.__name__ for base in error_class.__mro__]


def without_additions(found, expected, in_question=False):
    """Return `found` without the keys that later releases have added to a question's value."""
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return [without_additions(*pair, in_question) for pair in zip(found, expected, strict=True)]
    if not (isinstance(found, dict) and isinstance(expected, dict)):
        return found
    kept = {}
    for key, value in found.items():
        if key == "raised" and is_subclass(value, expected.get(key)):
            kept[key] = expected[key]
        elif key in expected:
            kept[key] = without_additions(value, expected[key], in_question or key == "question")
        elif not in_question:
            kept[key] = value
    return kept


def assert_as_pinned(found, expected):
    for part in expected:
        assert without_additions(found[part], expected[part]) == expected[part], part


def test_a_thread_opens(name, saver):
    assert saver.list_threads() == [name]
    assert_as_pinned(Player(name, saver).open(), pinned(name)["opened"])


def test_a_thread_is_found_and_then_finishes(name, saver):
    def assert_listed_as(state):
        (thread,) = saver.search_threads(prefix=name)
        going_on = "paused" if state["interrupts"] else "unfinished"
        assert (thread.thread_id, thread.status) == (name, going_on if state["next"] else "finished")

    assert_listed_as(pinned(name)["opened"]["state"])
    assert_as_pinned(Player(name, saver).finish(), pinned(name)["finished"])
    assert_listed_as(pinned(name)["finished"]["state"])


@pytest.mark.parametrize("use_async", [False, True], ids=["sync", "async"])
def test_a_thread_finishes(name, saver, use_async):
    assert_as_pinned(Player(name, saver, use_async=use_async).finish(), pinned(name)["finished"])


def test_only_a_question_may_gain_keys():
    expected = {"question": {"requests": [{"name": "pay"}]}}
    assert without_additions({"question": {"requests": [{"name": "pay", "new": 1}]}}, expected) == expected
    assert without_additions({**expected, "new": 1}, expected) != expected
    assert without_additions({"question": {"requests": [{"name": "other"}]}}, expected) != expected
    assert without_additions({"question": {"requests": [{}]}}, expected) != expected
    assert without_additions({"question": {"requests": [{"name": "pay"}] * 2}}, expected) != expected


def test_every_pinned_thread_has_a_scenario():
    assert {path.stem for path in THREADS.iterdir()} == set(SCENARIOS)


def test_every_scenario_ends_with_a_finished_thread():
    unfinished = [name for name in SCENARIOS if pinned(name)["finished"]["state"]["next"]]
    assert unfinished == []


@pytest.fixture(scope="module")
def events():
    """The events of all the pinned threads, by kind."""
    by_kind = defaultdict(list)
    for name in SCENARIOS:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(dump(name))
            for (text,) in connection.execute("SELECT event FROM toolcall_events"):
                event = json.loads(text)
                by_kind[event.pop("event")].append(event)
    return by_kind


def test_the_threads_hold_every_event_and_field(events):
    assert {kind: set().union(*found) for kind, found in events.items()} == EVENT_FIELDS


def test_the_threads_hold_every_outcome(events):
    assert {event["outcome"] for event in events["tool_ended"]} == {"returned", "raised", "paused", "unknown"}


def test_the_threads_hold_every_kind_of_step(events):
    phases = {event["step"].rpartition(".")[2] for event in events["step"]}
    assert phases == {"input", "model", "tools", "before_agent", "before_model", "after_model", "after_agent"}


def test_the_threads_hold_both_scopes_of_notes(events):
    assert {event["scope"] for event in events["note"]} == {"thread", "run"}


def test_the_threads_hold_every_field_of_a_review(events):
    reviews = [found for found in objects_in(events["pause"]) if {"allowed_decisions", "tool_call_id"} <= set(found)]
    assert set().union(*reviews) == {"tool_call_id", "name", "allowed_decisions", "args_schema", "parameters"}


def test_the_threads_hold_questions_in_full_and_as_ids(events):
    assert {type(question) for event in events["pause"] for question in event["interrupts"]} == {dict, str}


def test_the_threads_hold_messages_in_full_and_as_ids(events):
    forms = set()
    for event in events["step"] + events["tool_result"]:
        forms.update(type(message) for message in event["update"].get("messages", ()))
    assert forms == {dict, str}


def test_the_threads_hold_every_tagged_value(events):
    assert {found["$toolcall"] for found in objects_in(events) if "$toolcall" in found} == VALUE_TAGS
