"""A snapshot makes a long thread quicker to read, and changes nothing else."""

import operator
import random
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import pytest

from toolcall import AIMessage, BaseChatModel, HumanMessage, RemoveMessage, ToolMessage, tool
from toolcall.agent import AgentState, Command, InMemorySaver, ToolRuntime, create_agent
from toolcall.agent.agent import runner_of
from toolcall.agent.middleware import ModelCallLimitMiddleware, before_model
from toolcall.agent.threads.codec import Codec
from toolcall.agent.threads.savers.base import read_cached, read_events
from toolcall.agent.threads.schema import StateSchema
from toolcall.agent.threads.snapshots import cache, snapshot, taking
from toolcall.agent.threads.snapshots.fingerprint import reducer_identity
from toolcall.agent.threads.state import ThreadState
from toolcall.agent.threads.used_ids import IdMap, PackedIds
from toolcall.messages import REMOVE_ALL_MESSAGES

from ..kit import CONFIG, GO, Bank, Crash, build, call, delegate, gate, opened, subagent
from .databases import sql

WINDOW = 3
IMAGE = {"type": "image", "base64": "QUJD" * 50, "mime_type": "image/png"}


@dataclass
class Order:
    cents: int


def keep_latest(left, right):
    return (left + right)[-WINDOW:]


class State(AgentState):
    total: Annotated[int, operator.add]
    latest: Annotated[list[int], keep_latest]
    orders: Annotated[list[Order], operator.add]
    topic: str


class Replier(BaseChatModel):
    """Answers each user message with the calls that `choose` returns, and each result with text."""

    def __init__(self, choose=list):
        self.choose = choose

    def _generate(self, messages, **options):
        calls = self.choose() if isinstance(messages[-1], HumanMessage) else []
        return AIMessage("Well.", tool_calls=calls)


@before_model
def forget(state, runtime):
    """Drop the earlier turns once there are a few, as a summary does."""
    messages = state["messages"]
    if len(messages) > 8 and isinstance(messages[-1], HumanMessage):
        return {"messages": [RemoveMessage(message.id) for message in messages[:-1]]}
    return None


@tool
def count(amount: int, runtime: ToolRuntime) -> Command:
    """Update every key."""
    result = ToolMessage("counted", tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [result], "total": amount, "latest": [amount], "orders": [Order(amount)]})


def chat(saver, turns=0, schema=State, choose=list, tools=()):
    agent = create_agent(Replier(choose), tools, checkpointer=saver, middleware=[forget], state_schema=schema)
    for _ in range(turns):
        agent.invoke({**GO, "total": 2}, CONFIG)
    return agent


def comparable(value):
    """Return all that is in a state, as data that `==` compares in full."""
    if isinstance(value, Mapping):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, Set):
        return set(value)
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    if hasattr(value, "__dataclass_fields__"):
        return [type(value), *(comparable(getattr(value, name)) for name in value.__dataclass_fields__)]
    return value


def assert_as_replayed(agent):
    threads = runner_of(agent).threads
    *_, (_, replayed) = threads.read_each("t")
    loaded = threads.read("t")
    assert comparable(vars(loaded)) == comparable(vars(replayed))
    assert list(loaded.values) == list(replayed.values)


@pytest.fixture
def events_read(monkeypatch):
    """The events that a state has been read from, through a snapshot or not."""
    texts = []
    use_source = cache.SnapshotCache._replay

    def counted(self, source):
        texts.extend([*source.texts.values(), *source.tail])
        return use_source(self, source)

    monkeypatch.setattr(cache.SnapshotCache, "_replay", counted)
    return texts


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(cache, "INTERVAL", 2)
    monkeypatch.setattr(taking, "MAX_RECENT_IDS", 12)


def act_at_random(agent, rng):
    state = agent.get_state(CONFIG)
    messages = state.values["messages"]
    last = messages[-1]
    roll = rng.random()
    if state.interrupts and roll < 0.6:
        question = rng.choice(state.interrupts)
        agent.invoke(Command(resume={question.id: {"type": rng.choice(["approve", "reject"])}}), CONFIG)
    elif state.next and roll < 0.7:
        agent.invoke(None, CONFIG)
    elif roll < 0.15:
        agent.update_state(CONFIG, {"topic": str(roll), "total": 1, "messages": [messages[0]]})
    elif 0.7 < roll < 0.85:
        agent.update_state(CONFIG, {"messages": [AIMessage("Changed.", id=last.id)]})
    else:
        agent.invoke({"messages": "More", "latest": [0]}, CONFIG)


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_snapshot_and_its_tail_equal_the_whole_log(eager, monkeypatch, seed):
    check_a_random_thread(InMemorySaver(), monkeypatch, seed)


def test_they_do_in_a_database_too(database, eager, monkeypatch):
    with opened(database) as saver:
        check_a_random_thread(saver, monkeypatch, 0)


def check_a_random_thread(saver, monkeypatch, seed):
    rng = random.Random(seed)
    bank = Bank(*(rng.choice([None, None, None, Crash()]) for _ in range(99)))
    inner = subagent(bank.tools, [call("i")], middleware=[gate("per_call")])

    def choose():
        calls = [call("a"), call("b", rng.randrange(9), "count"), call("c", name="note"), delegate()]
        return rng.sample(calls, rng.randrange(4))

    middleware = [forget, gate("per_call"), ModelCallLimitMiddleware(thread_limit=999)]
    tools = [*bank.tools, count, inner.as_tool()]
    agent = create_agent(Replier(choose), tools, checkpointer=saver, middleware=middleware, state_schema=State)
    agent.update_state(CONFIG, GO)
    fallbacks = []
    monkeypatch.setattr(cache, "_log_unused", fallbacks.append)
    for _ in range(30):
        with suppress(Crash):
            act_at_random(agent, rng)
        assert_as_replayed(agent)

    # The comparison would also hold if no snapshot were ever used.
    assert read_cached(saver, "t", "ids")
    fallbacks.clear()
    agent.get_state(CONFIG)
    assert fallbacks == []


def test_every_part_of_the_state_is_in_a_snapshot():
    """Keep a new attribute in `Snapshot`, and make the test above change it."""
    by_table = {*snapshot.PLAIN_ATTRIBUTES, *snapshot.STEP_ATTRIBUTES, *snapshot.ID_SETS, *snapshot.ID_MAPS}
    by_field = {"values", "notes", "progress"}
    not_from_the_log = {"schema", "on_update"}
    assert vars(ThreadState(StateSchema())).keys() == by_table | by_field | not_from_the_log
    assert vars(Codec({})).keys() == {"_classes", "_logged_messages", "_pending_messages"}


def test_a_turn_reads_no_more_as_the_thread_grows(saver, events_read):
    agent = chat(saver, choose=lambda: [call("a", name="note")], tools=Bank().tools)
    counts = []
    for _ in range(40):
        events_read.clear()
        agent.invoke({**GO, "total": 2}, CONFIG)
        counts.append(len(events_read))
    assert max(counts[20:]) <= max(counts[:20]) + 5 < len(read_events(saver, "t")) / 5
    assert agent.get_state(CONFIG).values["total"] == 80


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE toolcall_snapshots",
        "ALTER TABLE toolcall_snapshots RENAME COLUMN content TO other",
        "DELETE FROM toolcall_snapshots WHERE name = 'ids'",
        "UPDATE toolcall_snapshots SET content = substr(content, 1, 99)",
        "UPDATE toolcall_snapshots SET content = replace(content, '1', '2') WHERE name = 'ids'",
        """UPDATE toolcall_snapshots SET content = replace(content, '"step_count":', '"step_count":1')""",
        "DELETE FROM toolcall_events WHERE seq > 20",
    ],
)
def test_a_damaged_or_stale_snapshot_changes_nothing(database, eager, damage):
    with opened(database) as saver:
        chat(saver, 8)
        sql(database, damage)
        assert_as_replayed(chat(saver))
        assert_as_replayed(chat(saver, 3))


def test_a_snapshot_left_by_a_deleted_thread_is_not_the_new_ones(database, monkeypatch):
    with opened(database) as saver:
        chat(saver, 12)
        sql(database, "DELETE FROM toolcall_events")  # As a release without snapshots deletes.
        monkeypatch.setattr(cache.SnapshotCache, "refresh", lambda *_: None)
        agent = chat(saver, 20)
        assert_as_replayed(agent)
        assert agent.get_state(CONFIG).values["total"] == 40


def test_another_writer_may_name_a_message_that_was_removed_long_ago(database):
    with opened(database) as saver:
        chat(saver).invoke({"messages": [HumanMessage("First", id="first")]}, CONFIG)
        chat(saver).update_state(CONFIG, {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]})
        agent = chat(saver, 10)
        event = '{"event":"edit","update":{"messages":["first"]}}'
        sql(database, f"INSERT INTO toolcall_events SELECT max(thread), max(seq) + 1, '{event}' FROM toolcall_events")
        assert agent.get_state(CONFIG).values["messages"][-1].text == "First"


@pytest.mark.parametrize(("hint", "total"), [(int, 2), (Annotated[int, max], 2), (Annotated[int, operator.sub], -40)])
def test_another_reducer_adds_the_log_up_its_own_way(saver, hint, total):
    class Other(AgentState):
        total: hint

    chat(saver, 20)
    assert chat(saver, schema=Other).get_state(CONFIG).values["total"] == total


def test_a_reducer_may_depend_on_what_no_fingerprint_shows(monkeypatch, eager):
    agent = chat(InMemorySaver())
    for number in range(20):
        agent.invoke({**GO, "latest": [number]}, CONFIG)
    monkeypatch.setitem(globals(), "WINDOW", 99)
    assert agent.get_state(CONFIG).values["latest"] == list(range(20))


def test_a_self_contained_reducer_is_known_by_its_code():
    assert reducer_identity(lambda a, b: max(a, b) + 1) == reducer_identity(lambda a, b: max(a, b) + 1) is not None
    assert reducer_identity(lambda a, b: max(a, b) + 1) != reducer_identity(lambda a, b: max(a, b) + 2)


def test_another_releases_snapshot_is_not_used(events_read, monkeypatch):
    saver = InMemorySaver()
    chat(saver, 20)
    monkeypatch.setattr("toolcall.agent.threads.snapshots.fingerprint._release", lambda: "later")
    events_read.clear()
    chat(saver).get_state(CONFIG)
    assert events_read == read_events(saver, "t")


def test_a_change_to_a_runs_own_objects_stays_out_of_the_snapshot(eager):
    class Scribbler(BaseChatModel):
        def _generate(self, messages, **options):
            messages[0].content = "Scribbled"
            return AIMessage("Well.")

    agent = create_agent(Scribbler(), checkpointer=InMemorySaver())
    agent.invoke(GO, CONFIG)
    assert agent.get_state(CONFIG).values["messages"][0].text == "Go"


def test_deleting_a_thread_deletes_its_snapshot(saver, eager):
    chat(saver, 12).delete_thread(CONFIG)
    for name in ("snapshot", "ids"):
        with pytest.raises(LookupError):
            read_cached(saver, "t", name)


def test_a_read_only_saver_reads_with_a_snapshot_and_without(database, events_read):
    with opened(database) as saver, opened(database, read_only=True) as reader:
        expected = chat(saver, 30).get_state(CONFIG)
        events_read.clear()
        assert chat(reader).get_state(CONFIG) == expected
        assert len(events_read) < 50
        sql(database, "DROP TABLE toolcall_snapshots")
        assert chat(reader).get_state(CONFIG) == expected


def test_a_snapshot_holds_no_copy_of_an_image(saver, eager):
    agent = build([], saver=saver)
    agent.invoke({"messages": [HumanMessage([IMAGE])]}, CONFIG)
    agent.update_state(CONFIG, {"messages": agent.get_state(CONFIG).values["messages"]})
    stored = [*read_events(saver, "t"), read_cached(saver, "t", "snapshot")]
    assert "".join(stored).count(IMAGE["base64"]) == 1


@pytest.mark.parametrize("as_command", [False, True])
def test_an_image_from_a_tool_is_stored_once(as_command):
    @tool
    def screenshot(amount: int):
        """Take a picture."""
        if as_command:
            return Command(update={"messages": [ToolMessage([IMAGE], tool_call_id="a")]})
        return [IMAGE]

    agent = build([screenshot], [call("a", name="screenshot")])
    agent.invoke(GO, CONFIG)
    assert "".join(read_events(agent.checkpointer, "t")).count(IMAGE["base64"]) == 1


def test_packed_ids_behave_as_a_dict():
    rng = random.Random(0)
    keys = [None, *("".join(rng.choices('a\t\n\f"\\é\u2028 ', k=rng.randrange(4))) for _ in range(60))]
    expected = {}
    ids = IdMap(PackedIds(), {})
    for _ in range(400):
        key = rng.choice(keys)
        roll = rng.random()
        if roll < 0.6:
            ids[key] = expected[key] = rng.choice(keys)
        elif roll < 0.7:
            assert ids.pop(key, 0) == expected.pop(key, 0)
        else:
            ids = IdMap(ids.packed.merged(ids.recent), {})
        assert dict(ids) == expected
        assert (key in ids, len(ids)) == (key in expected, len(expected))
