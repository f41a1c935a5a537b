"""Where a follower starts and ends, what it refuses, and what it reads."""

import asyncio
import json

import pytest

from toolcall import RemoveMessage, tool
from toolcall._internal.concurrency import iterate_blocking
from toolcall._internal.mode import SYNC
from toolcall.agent import InMemorySaver, ThreadStoreError, create_agent
from toolcall.agent.following.polling import keep_polling
from toolcall.agent.middleware import before_model
from toolcall.agent.threads.savers.base import count_events, hold_thread

from ..driving import PATIENCE
from ..kit import CONFIG, GO, Bank, Crash, Plan, build, call, gate
from .support import followed, follower_of, names, request, streamed, without_cursors

ONE_CALL = ["model", "tool-started", "tool-finished", "tools", "model"]


def payer(saver=None, *faults):
    return build(Bank(*faults).tools, [call("a")], saver=saver)


def test_it_starts_at_the_latest_turn_and_a_cursor_stays_in_its_own(saver):
    agent = payer(saver)
    agent.invoke(GO, CONFIG)
    first = followed(agent)
    second = streamed(agent, GO)
    assert without_cursors(followed(agent)) == second
    assert followed(agent, after=first[0][0]) == first[1:]


def test_it_waits_for_its_request_through_other_turns_and_a_deletion(saver):
    agent = payer(saver)
    follower = follower_of(agent, request("mine"))
    assert follower.poll() == []
    agent.invoke(GO, request("other"))
    assert (follower.poll(), follower.has_ended) == ([], False)
    agent.delete_thread(CONFIG)
    stream = streamed(agent, GO, request("mine"))
    agent.invoke(GO, CONFIG)
    assert (without_cursors(follower.poll()), follower.has_ended) == (stream, True)


def test_it_waits_after_a_failure_until_a_run_carries_on(saver):
    agent = payer(saver, ConnectionError())
    with pytest.raises(ConnectionError):
        agent.invoke(GO, CONFIG)
    follower = follower_of(agent)
    assert (names(follower.poll()), follower.has_ended) == (["model", "tool-started", "tool-error"], False)
    agent.invoke(None, CONFIG)
    assert (names(follower.poll()), follower.has_ended) == (ONE_CALL[1:], True)


@pytest.mark.parametrize("fault", [Crash, ConnectionError])
def test_a_question_beside_a_call_that_broke_off_is_no_pause(fault):
    @tool
    def fail(amount: int) -> str:
        """Fail."""
        raise fault

    agent = build([Bank().pay, fail], [call("a"), call("b", name="fail")], middleware=[gate("per_call")])
    with pytest.raises(fault):
        agent.invoke(GO, {**CONFIG, "max_concurrency": 1})
    assert agent.get_state(CONFIG).interrupts
    follower = follower_of(agent)
    assert "__interrupt__" not in names(follower.poll())
    assert not follower.has_ended


def test_it_ends_only_when_the_thread_is_free_or_its_caller_says_so(saver):
    agent = build(Bank().tools, [call("a")], saver=saver, middleware=[gate()])
    agent.invoke(GO, CONFIG)
    follower = follower_of(agent)
    with hold_thread(saver, "t"):
        assert (names(follower.poll()), follower.has_ended) == (["model"], False)
        told_to_stop = iterate_blocking(keep_polling(follower_of(agent), SYNC, should_stop=lambda: True))
        assert names(told_to_stop) == ["model", "__interrupt__"]
    assert (names(follower.poll()), follower.has_ended) == (["__interrupt__"], True)


def test_being_told_to_stop_ends_the_wait_for_a_request_that_never_comes():
    answers = iter([False, True])
    follower = follower_of(payer(), request("refused"))
    assert list(iterate_blocking(keep_polling(follower, SYNC, should_stop=answers.__next__))) == []


async def test_silence_times_out(saver):
    agent = payer(saver)
    with pytest.raises(TimeoutError, match="no new event"):
        list(agent.follow(CONFIG, timeout=0))
    with pytest.raises(TimeoutError, match="no new event"):
        await anext(agent.afollow(CONFIG, timeout=0.01))
    assert saver.list_threads() == []


async def test_many_async_followers_of_a_queued_run(saver):
    agent = payer(saver)

    async def steps():
        return [step async for _, update in agent.afollow(request("r"), timeout=PATIENCE) for step in update]

    *seen, _ = await asyncio.gather(*(steps() for _ in range(20)), agent.ainvoke(GO, request("r")))
    assert seen == [["model", "tools", "model"]] * 20


@pytest.mark.parametrize("cursor", ["", "7", 7, "1-0-zz", "9" * 5000 + "-0-" + "a" * 16])
def test_a_malformed_cursor_is_refused_at_once(cursor):
    with pytest.raises(ValueError, match="after must be a cursor"):
        payer().afollow(CONFIG, after=cursor)


def test_other_bad_arguments():
    with pytest.raises(ValueError, match="no stream_mode 'messages'"):
        payer().follow(CONFIG, stream_mode="messages")
    with pytest.raises(ValueError, match="timeout must be"):
        next(payer().follow(CONFIG, timeout=-1))
    with pytest.raises(ValueError, match="name the thread"):
        payer().follow({})
    with pytest.raises(RuntimeError, match="keeps no threads"):
        create_agent(Plan()).follow(CONFIG)


def test_a_cursor_fits_only_its_own_place_and_thread(saver):
    def assert_refused(config, cursor):
        with pytest.raises(ValueError, match="is not from the thread"):
            followed(agent, config, cursor)

    agent = payer(saver)
    agent.invoke(GO, CONFIG)
    cursor = followed(agent)[0][0]
    assert_refused(agent.fork(CONFIG, "copy"), cursor)
    assert_refused(CONFIG, "9" + cursor)
    agent.delete_thread(CONFIG)
    assert_refused(CONFIG, cursor)
    agent.invoke(GO, CONFIG)
    assert_refused(CONFIG, cursor)


def test_a_thread_that_is_made_again_is_not_taken_for_the_old_one(saver):
    agent = payer(saver, Crash())
    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    follower = follower_of(agent)
    follower.poll()
    agent.delete_thread(CONFIG)
    agent.invoke(GO, CONFIG)
    with pytest.raises(ValueError, match="was deleted"):
        follower.poll()


def test_no_poll_steps_over_a_damaged_event():
    saver = InMemorySaver()
    agent = payer(saver, Crash())
    with pytest.raises(Crash):
        agent.invoke(GO, CONFIG)
    follower = follower_of(agent)
    follower.poll()
    with hold_thread(saver, "t") as append:
        append(follower.event_count, ["{"])
    for _ in range(2):
        with pytest.raises(ThreadStoreError, match="damaged"):
            follower.poll()


class CountingSaver(InMemorySaver):
    read_count = 0

    def _read_from(self, thread_id, start):
        texts = super()._read_from(thread_id, start)
        self.read_count += len(texts)
        return texts

    def _pick(self, thread_id, positions):
        self.read_count += len(positions)
        return super()._pick(thread_id, positions)


@before_model
def forget(state, runtime):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"][:-1]]}


@pytest.mark.parametrize("config", [CONFIG, request("last")])
def test_a_long_thread_is_read_from_its_snapshot_and_then_only_what_is_new(config):
    saver = CountingSaver()
    agent = build([], saver=saver, middleware=[forget])
    for _ in range(200):
        agent.invoke(GO, CONFIG)
    run = agent.stream(GO, request("last"))
    next(run)

    saver.read_count = 0
    follower = follower_of(agent, config)
    assert names(follower.poll()) == ["forget.before_model"]
    assert saver.read_count < 100
    saver.read_count = 0
    assert (follower.poll(), saver.read_count) == ([], 1)
    list(run)
    assert (names(follower.poll()), follower.has_ended) == (["model"], True)


def test_an_event_may_name_a_message_that_the_snapshot_has_let_go():
    saver = InMemorySaver()
    agent = build([], saver=saver, middleware=[forget])
    removal = RemoveMessage(agent.invoke(GO, CONFIG)["messages"][-1].id)
    for _ in range(20):
        agent.invoke(GO, CONFIG)
    run = agent.stream(GO, CONFIG)
    next(run)
    run.close()
    follower = follower_of(agent)
    assert names(follower.poll()) == ["forget.before_model"]

    event = {"event": "step", "step": "model", "update": {"messages": [removal.id]}, "next": None}
    with hold_thread(saver, "t") as append:
        append(count_events(saver, "t"), [json.dumps(event)])
    assert without_cursors(follower.poll()) == [("updates", {"model": {"messages": [removal]}})]


def test_a_snapshot_may_be_before_or_after_the_start(saver):
    agent = build([], saver=saver, middleware=[forget])
    streams = []
    for number in range(20):
        streams.append(streamed(agent, GO, request(number)))
        assert without_cursors(followed(agent)) == streams[-1]
    for number, stream in enumerate(streams):
        values = followed(agent, request(number))
        assert without_cursors(values) == stream
        assert followed(agent, after=values[0][0]) == values[1:]
