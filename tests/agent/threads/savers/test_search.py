"""`search_threads` on every saver."""

import asyncio
import itertools
import random
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from unittest.mock import patch
from uuid import uuid4

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import InMemorySaver, ThreadStatus, ToolRuntime
from toolcall.agent.threads.savers.base import hold_thread, read_events
from toolcall.agent.threads.savers.search import Revision
from toolcall.agent.threads.status import status_of_log

from ...kit import CONFIG, GO, Bank, Crash, build, call, decide, gate, subagent


def config(thread_id, **metadata):
    return {"configurable": {"thread_id": thread_id}, "metadata": metadata}


def add(saver, thread_id, **metadata):
    build([], saver=saver).update_state(config(thread_id, **metadata), GO)


def ids(page):
    return [thread.thread_id for thread in page]


def paged(saver, limit, **filters):
    page = saver.search_threads(limit=limit, **filters)
    while page:
        yield page
        page = saver.search_threads(limit=limit, after=page[-1].cursor, **filters)


def clock(readings):
    """Patches the clock that summaries are stamped by. The readings are in microseconds."""
    return patch("toolcall.agent.threads.savers.search.time", time_ns=lambda: next(readings) * 1000)


def test_the_thread_that_was_used_last_comes_first(saver, invoke):
    agent = build([], saver=saver)
    assert saver.search_threads() == []
    start = datetime.now(UTC)
    for thread_id in "abca":
        invoke(agent, GO, config(thread_id, user="ada"))
    page = saver.search_threads()
    assert ids(page) == ["a", "c", "b"]
    assert start <= page[0].created_at < page[2].created_at <= page[1].updated_at < page[0].updated_at
    assert page[0].updated_at <= datetime.now(UTC)
    assert (page[0].status, page[0].metadata) == ("finished", {"user": "ada"})
    assert saver.search_threads(metadata={"user": "ada"}) == page
    assert asyncio.run(saver.asearch_threads(limit=1, after=page[0])) == [page[1]]
    assert saver.search_threads(limit=10**30, prefix="a") == [page[0]]


def status(saver):
    """Return the status of the one thread, which its log alone must give too."""
    (thread,) = saver.search_threads()
    assert thread.status is status_of_log(read_events(saver, thread.thread_id))
    return thread.status


def test_the_status_follows_a_turn(saver, invoke):
    seen = []

    @tool
    def pay(amount: int) -> str:
        """Pay, and die."""
        seen.append(status(saver))
        raise Crash

    agent = build([pay], [call("a")], saver=saver, middleware=[gate()])
    agent.invoke(GO, CONFIG)
    assert status(saver) is ThreadStatus.PAUSED
    with pytest.raises(Crash):
        agent.invoke(decide("approve", "a"), CONFIG)
    assert seen == [status(saver)] == [ThreadStatus.UNFINISHED]
    invoke(agent, None)
    assert status(saver) is ThreadStatus.PAUSED
    invoke(agent, decide("respond", "a", message="paid"))
    assert status(saver) is ThreadStatus.FINISHED


def test_an_update_ends_a_pause_only_if_it_withdraws_the_question(saver):
    agent = build(Bank().tools, [call("a")], saver=saver, middleware=[gate()])
    reply = agent.invoke(GO, CONFIG)["messages"][-1]
    agent.update_state(CONFIG, {})
    assert status(saver) is ThreadStatus.PAUSED
    agent.update_state(CONFIG, {"messages": [AIMessage(id=reply.id, tool_calls=[call("a", 2)])]})
    assert status(saver) is ThreadStatus.UNFINISHED


def test_a_thread_is_cancelled_until_its_next_input(saver):
    agent = build(Bank().tools, [call("a")], saver=saver, middleware=[gate()])
    agent.invoke(GO, CONFIG)
    agent.cancel(CONFIG)
    agent.update_state(CONFIG, {})
    assert status(saver) is ThreadStatus.CANCELLED
    agent.invoke(GO, CONFIG)
    assert status(saver) is ThreadStatus.FINISHED


def test_a_thread_at_a_breakpoint_is_unfinished(saver):
    build(Bank().tools, [call("a")], saver=saver, interrupt_before=["tools"]).invoke(GO, CONFIG)
    assert status(saver) is ThreadStatus.UNFINISHED


def test_later_metadata_is_merged_by_key(saver):
    agent = build([], saver=saver)
    agent.invoke(GO, config("t", user="ada", plan="free", seats=1))
    agent.invoke(GO, CONFIG)
    agent.update_state(config("t", plan="paid", seats=True, title=None), {})
    (thread,) = saver.search_threads(metadata={"user": "ada", "plan": "paid", "title": None})
    assert thread.metadata == {"user": "ada", "plan": "paid", "seats": True, "title": None}
    assert saver.search_threads(metadata={"plan": "free"}) == []
    assert saver.search_threads(metadata={"seats": 1}) == []


def test_a_thread_keeps_nothing_of_a_deleted_one_with_its_id(saver):
    add(saver, "t", user="ada")
    (deleted,) = saver.search_threads()
    saver.delete_thread("t")
    assert saver.search_threads() == []
    add(saver, "t")
    (thread,) = saver.search_threads()
    assert thread.metadata == {}
    assert thread.created_at > deleted.updated_at
    assert saver.search_threads(metadata={"user": "ada"}) == []


def test_a_fork_has_its_own_status_and_its_sources_metadata(saver):
    agent = build([], saver=saver)
    answer = agent.invoke(GO, config("t", user="ada", title="First"))["messages"][-1]
    agent.fork(CONFIG, "whole")
    agent.fork(config("t", title="Again"), "cut", before=answer.id)
    found = [
        (each.thread_id, each.status, each.metadata["title"]) for each in saver.search_threads(None, {"user": "ada"})
    ]
    assert found == [("cut", "unfinished", "Again"), ("whole", "finished", "First"), ("t", "finished", "First")]


def test_a_thread_that_is_deleted_while_it_is_forked_leaves_no_copy(saver):
    agent = build([], saver=saver)
    agent.invoke(GO, config("t", user="ada"))
    read_metadata = saver._read_metadata

    def read_too_late(thread_id):
        saver.delete_thread(thread_id)
        return read_metadata(thread_id)

    with patch.object(saver, "_read_metadata", read_too_late), pytest.raises(ValueError, match="was deleted"):
        agent.fork(CONFIG, "copy")
    assert saver.list_threads() == []


def test_a_sub_agent_is_listed_only_if_it_has_a_thread_of_its_own(saver):
    @tool
    def pay(amount: int, runtime: ToolRuntime) -> str:
        """Ask two agents."""
        build([], saver=saver).invoke(GO, config("own", **runtime.config["metadata"]))
        return subagent([]).invoke(GO)["messages"][-1].text

    build([pay], [call("a")], saver=saver).invoke(GO, config("t", user="ada"))
    page = saver.search_threads(metadata={"user": "ada"})
    assert [(thread.thread_id, thread.status) for thread in page] == [("t", "finished"), ("own", "finished")]
    assert saver.search_threads() == page


def test_metadata_that_is_not_json_is_left_out_and_the_run_goes_on(saver):
    loop = []
    loop.append(loop)
    user = uuid4()
    Plan = StrEnum("Plan", ["free"])
    left_out = {"db": object(), "nan": float("nan"), "loop": loop, "keys": {1: 2}, "big": 10**5000, 7: "seven"}
    metadata = {"user": user, "plan": Plan.free, "pair": (1, 2), **left_out}
    agent = build([], saver=saver)
    agent.invoke(GO, {**CONFIG, "metadata": metadata})
    agent.invoke(GO, {**CONFIG, "metadata": None})
    (thread,) = saver.search_threads(metadata={"user": user, "plan": Plan.free, "pair": (1, 2)})
    assert thread.metadata == {"user": str(user), "plan": "free", "pair": [1, 2]}


def test_a_value_matches_only_itself(saver):
    texts = ["1", "true", "null", "", "a", "A", "a ", "a\0", "%", "é", "e\u0301", "😀", "\ud83d\ude00", "x" * 9000]
    others = [1, True, 0, False, None, 1.5, 2**70, 2**70 + 1, [], {}, [1], [True], [1, 2], [2, 1], {"a": 1, "b": 2}]
    values = [*texts, *others, {"a": 1}]
    for number, value in enumerate(values):
        add(saver, str(number), tenant=value)
    add(saver, "other key", Tenant=1)
    for number, value in enumerate(values):
        (thread,) = saver.search_threads(metadata={"tenant": value})
        assert (thread.thread_id, ascii(thread.metadata)) == (str(number), ascii({"tenant": value}))
    assert saver.search_threads(metadata={"tenant": {"b": 2.0, "a": 1}})[0].metadata["tenant"] == {"a": 1, "b": 2}


def test_a_thread_may_have_many_keys(saver):
    add(saver, "t", **{str(number): number for number in range(700)})
    assert ids(saver.search_threads(metadata={"0": 0, "699": 699})) == ["t"]


def test_any_text_is_a_prefix(saver):
    long = "é" * 3000
    texts = [
        "",
        "a",
        "A",
        "ab",
        "a%",
        "a_",
        "a\0",
        "a\0b",
        "a\\",
        'a"',
        "é",
        "\ud83d",
        "\ud83d\ude00",
        "😀",
        "\U0010ffff",
    ]
    thread_ids = [*texts, long, f"{long}a", f"{long}b", "x" * 255, "x" * 256, "x" * 257, "x" * 255 + "é"]
    for thread_id in thread_ids:
        add(saver, thread_id, user="ada")
    for prefix in [*thread_ids, "%", "_", "\\", '"', "\\u", "x" * 255 + "è"]:
        expected = [thread_id for thread_id in reversed(thread_ids) if thread_id.startswith(prefix)]
        for metadata in (None, {"user": "ada"}):
            assert ids(saver.search_threads(prefix, metadata)) == expected
            assert ids(saver.search_threads(prefix, metadata, limit=1)) == expected[:1]


def test_pages_add_up_to_what_matches_whatever_the_ties(saver):
    rng = random.Random(0)
    with clock(rng.randrange(1, 6) for _ in itertools.count()):
        for number in range(120):
            thread_id = "".join(rng.choices("ab", weights=(6, 1), k=3)) + str(number)
            metadata = {"common": rng.random() < 0.9, "user": rng.randrange(5)}
            with hold_thread(saver, thread_id) as append:
                append(0, ["{}"], Revision(ThreadStatus.FINISHED, metadata))
    everything = saver.search_threads(limit=200)
    times = [thread.updated_at for thread in everything]
    assert len(set(ids(everything))) == 120
    assert times == sorted(times, reverse=True)

    filters = [{}, {"common": True}, {"user": 1}, {"common": True, "user": 2}, {"user": 9}]
    for prefix, metadata in itertools.product(["", "a", "b", "aab", "c"], filters):
        wanted = [each for each in everything if metadata.items() <= each.metadata.items()]
        expected = [each for each in wanted if each.thread_id.startswith(prefix)]
        limit = rng.choice([2, 3, 7])
        pages = list(paged(saver, limit, prefix=prefix, metadata=metadata))
        assert pages == [expected[start : start + limit] for start in range(0, len(expected), limit)]


def test_deleting_each_page_misses_nothing(saver):
    with clock(itertools.repeat(1)):
        for number in range(14):
            add(saver, str(number), is_even=number % 2 == 0)
    for page in paged(saver, 2, metadata={"is_even": False}):
        for thread in page:
            saver.delete_thread(thread.thread_id)
    assert sorted(map(int, saver.list_threads())) == list(range(0, 14, 2))


def test_a_thread_that_is_updated_between_pages_moves_to_the_front_even_if_the_clock_goes_back(saver):
    for thread_id in "abcd":
        add(saver, thread_id)
    first = saver.search_threads(limit=2)
    add(saver, "a")
    with clock(itertools.repeat(1)):
        add(saver, "c")
    assert ids(saver.search_threads(after=first[-1])) == ["b"]
    assert ids(saver.search_threads()) == ["a", "d", "c", "b"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"after": "t"}, ValueError, "not a cursor"),
        ({"after": ""}, ValueError, "not a cursor"),
        ({"after": f"{'9' * 30}-{'0' * 32}"}, ValueError, "not a cursor"),
        ({"after": 20}, TypeError, "last entry"),
        ({"limit": 0}, ValueError, "at least 1"),
        ({"limit": "5"}, TypeError, "as an int"),
        ({"prefix": 0}, TypeError, "as a string"),
        ({"metadata": ""}, TypeError, "a dict"),
        ({"metadata": {"user": Decimal(1)}}, TypeError, "Decimal is not JSON"),
        ({"metadata": {1: "ada"}}, TypeError, "key is not a string"),
    ],
)
def test_bad_arguments_say_what_to_pass(arguments, error, message):
    with pytest.raises(error, match=message):
        InMemorySaver().search_threads(**arguments)
