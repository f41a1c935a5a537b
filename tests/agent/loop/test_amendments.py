"""What a fork does with the messages that were removed, replaced or summarized after its cut."""

import random
import re

import pytest

from toolcall import AIMessage, HumanMessage, RemoveMessage
from toolcall.agent import REMOVE_ALL_MESSAGES, AgentState, Command, InMemorySaver, create_agent
from toolcall.agent.middleware import SummarizationMiddleware, before_model
from toolcall.agent.threads.savers.base import read_events
from toolcall.testing import ScriptedModel

from ..kit import CONFIG, GO

CARD = "My card is 4111."
EARLY = ["Hello.", "Hi.", CARD, "Saved."]
WITHOUT_CARD = ["Hello.", "Hi.", "Saved."]
CLEAR = RemoveMessage(REMOVE_ALL_MESSAGES)


class Summarized(AgentState):
    summary: str


class Chat:
    """A thread whose messages have their positions as ids. It is cut before the fifth, which has a PIN."""

    def __init__(self, *middleware):
        self.saver = InMemorySaver()
        self.hook_update = None

        @before_model
        def hook(state, runtime):
            return self.hook_update

        answers = ["Hi.", "Saved.", "Noted.", "Fine."]
        replies = [AIMessage(text, id=str(2 * turn + 1)) for turn, text in enumerate(answers)]
        self.agent = create_agent(
            ScriptedModel([*replies, "More."]),
            middleware=[hook, *middleware],
            checkpointer=self.saver,
            state_schema=Summarized,
        )
        for turn, text in enumerate(["Hello.", CARD, "The PIN is 4921."]):
            self.agent.invoke({"messages": [HumanMessage(text, id=str(2 * turn))]}, CONFIG)

    def change(self, way, *messages, **keys):
        update = {"messages": list(messages), **keys}
        if way == "update_state":
            self.agent.update_state(CONFIG, update)
        elif way == "command":
            self.agent.invoke(Command(update=update), CONFIG)
        elif way == "input":
            self.agent.invoke({"messages": [*messages, "Go"]}, CONFIG)
        else:
            self.hook_update = update
            self.agent.invoke(GO, CONFIG)

    def forked(self, before="4"):
        """Returns the texts of the fork's messages, and checks that it stores no other secret."""
        fork = self.agent.fork(CONFIG, "f", before)
        texts = [message.text for message in self.agent.get_state(fork).values["messages"]]
        stored = "".join(read_events(self.saver, "f"))
        assert "PIN" not in stored
        assert (CARD in stored) == (CARD in texts)
        return texts


def summary(text="Card 4111, PIN 4921.", id="0"):
    return HumanMessage(text, id=id, additional_kwargs={"summary": True})


def removals(ids):
    return [RemoveMessage(each) for each in ids]


every_way = pytest.mark.parametrize("way", ["update_state", "command", "input", "hook"])


@every_way
def test_a_removed_message_stays_removed(way):
    chat = Chat()
    chat.change(way, RemoveMessage("2"))
    assert chat.forked() == WITHOUT_CARD


@every_way
def test_a_redacted_message_stays_redacted(way):
    chat = Chat()
    chat.change(way, HumanMessage("The PIN is [redacted].", id="4"))
    chat.change(way, HumanMessage("My card is [redacted].", id="2"))
    assert chat.forked() == ["Hello.", "Hi.", "My card is [redacted].", "Saved."]


@every_way
def test_trimmed_messages_stay_out(way):
    chat = Chat()
    chat.change(way, *removals("012"))
    assert chat.forked() == ["Saved."]


@pytest.mark.parametrize("way", ["update_state", "input"])
def test_a_caller_who_redacts_the_opening_and_removes_its_echo_has_not_summarized(way):
    chat = Chat()
    chat.change(way, HumanMessage("[redacted]", id="0"), *removals("12"), AIMessage("Erased."))
    assert chat.forked() == ["[redacted]", "Saved."]


def test_a_history_that_is_written_again_is_no_summary():
    chat = Chat()
    chat.change("update_state", CLEAR, *[HumanMessage("[redacted]") for _ in range(6)])
    assert chat.forked() == []


def test_an_input_that_starts_over_is_no_summary():
    chat = Chat()
    chat.change("input", CLEAR)
    assert chat.forked() == []


@every_way
def test_a_replacement_is_copied_as_it_was_written(way):
    chat = Chat()
    chat.change(way, HumanMessage("The limit is 4921. Noted?", id="2"))
    assert chat.forked()[2] == "The limit is 4921. Noted?"


@pytest.mark.parametrize("way", ["update_state", "command"])
@pytest.mark.parametrize("erasure", [RemoveMessage("2"), HumanMessage("[redacted]", id="2")])
def test_a_key_that_was_cleared_with_its_message_stays_cleared(way, erasure):
    chat = Chat()
    chat.change("update_state", summary=CARD)
    last = chat.agent.invoke(GO, CONFIG)["messages"][-1]
    chat.change(way, erasure, summary="")
    fork = chat.agent.fork(CONFIG, "f", last.id)
    assert chat.agent.get_state(fork).values["summary"] == ""
    assert CARD not in "".join(read_events(chat.saver, "f"))


def test_a_key_that_was_written_with_the_erasure_of_a_later_message_is_left_out():
    chat = Chat()
    chat.change("update_state", RemoveMessage("5"), summary="PIN")
    assert chat.forked() == EARLY


@every_way
@pytest.mark.parametrize(
    "messages",
    [
        [summary(), *removals("1234")],
        [summary(), *removals("12")],
        [CLEAR, summary(id="new")],
        [CLEAR, HumanMessage("Card 4111, PIN 4921."), AIMessage("Noted.", id="5")],
    ],
)
def test_summarized_messages_come_back(way, messages):
    chat = Chat()
    chat.change(way, *messages)
    assert chat.forked() == EARLY


def test_messages_that_a_hook_summarized_in_a_state_key_come_back():
    chat = Chat()
    chat.change("hook", *removals("01234"), summary="PIN 4921")
    assert chat.forked() == EARLY


def test_a_removal_holds_through_the_summaries_on_each_side_of_it():
    middleware = SummarizationMiddleware(
        ScriptedModel(),
        trigger=("messages", 3),
        keep=("messages", 1),
        summarizer=lambda old: f"{len(old)} {old[-1].id}",
    )
    chat = Chat(middleware)
    chat.change("update_state", RemoveMessage("1"))
    chat.agent.invoke(GO, CONFIG)
    assert chat.forked("2") == ["Hello."]


def test_a_redaction_beside_a_summary_holds():
    chat = Chat()
    chat.change("update_state", summary(), RemoveMessage("1"), HumanMessage("[redacted]", id="2"))
    assert chat.forked() == ["Hello.", "Hi.", "[redacted]", "Saved."]


@pytest.mark.parametrize(
    ("covered", "change", "expected"),
    [
        ("2", [RemoveMessage("0")], ["Saved."]),
        ("2", [summary("A card.")], ["A card.", "Saved."]),
        ("2", [summary("A card."), RemoveMessage("5")], ["A card.", "Saved."]),
        ("234", [summary("A card, and a number.")], []),
    ],
)
def test_what_a_summary_stands_for_does_not_come_back_once_it_is_erased(covered, change, expected):
    chat = Chat()
    chat.change("update_state", summary("A greeting."), RemoveMessage("1"))
    chat.change("update_state", summary(), *removals(covered))
    chat.change("update_state", *change)
    assert chat.forked() == expected


def marks_in(text):
    return {int(number) for number in re.findall(r"mark(\d+)", text)}


@pytest.mark.parametrize("seed", range(20))
def test_no_fork_of_any_history_holds_what_is_later_or_erased(seed):
    """Each message has a mark of its own. Summaries quote all that they cover."""
    chance = random.Random(seed)
    saver = InMemorySaver()
    summarizer = SummarizationMiddleware(
        ScriptedModel(),
        trigger=("messages", 6),
        keep=("messages", 2),
        summarizer=lambda old: " ".join(message.text for message in old),
    )
    model = ScriptedModel([AIMessage(f"mark{number}", id=str(number)) for number in range(101, 120, 2)])
    agent = create_agent(model, middleware=[summarizer], checkpointer=saver)
    for number in range(100, 120, 2):
        messages = agent.invoke({"messages": [HumanMessage(f"mark{number}", id=str(number))]}, CONFIG)["messages"]
        target = chance.choice(messages).id
        changes = [[], [], [RemoveMessage(target)], [HumanMessage("[redacted]", id=target)]]
        agent.update_state(CONFIG, {"messages": chance.choice(changes)})

    in_source = marks_in(str(agent.get_state(CONFIG).values))
    for number in range(100, 120):
        agent.fork(CONFIG, number, str(number))
        assert marks_in("".join(read_events(saver, str(number)))) <= {mark for mark in in_source if mark < number}
    whole = agent.fork(CONFIG, "whole")
    assert agent.get_state(whole).values == agent.get_state(CONFIG).values
    assert marks_in("".join(read_events(saver, "whole"))) == in_source
