"""`toolcall show` on a thread database."""

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import Command, create_agent
from toolcall.agent.cli import main
from toolcall.agent.cli._io import BadInput
from toolcall.agent.cli.show_thread import is_thread_database, show_threads
from toolcall.agent.middleware import HumanInTheLoopMiddleware
from toolcall.testing import ScriptedModel

from ..kit import CONFIG, GO, Bank, Crash, asked, build, call, opened
from .databases import events, paused, sql


def test_show_lists_threads_and_prints_pending_calls(database, capsys):
    question = asked(paused(database, {"messages": "Go\x1b[2J"}))
    with opened(database) as saver, pytest.raises(Crash):
        build(Bank(Crash).tools, [call("z", 9)], saver=saver).invoke(GO, {"configurable": {"thread_id": "x\n"}})
    before = events(database)
    assert is_thread_database(database)
    assert not is_thread_database(__file__)
    for options in ([], ["--thread", "t"], ["--thread", "x\n"]):
        assert main(["show", str(database), *options]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert '2 threads "t" 2 messages, paused on 1 question "x\\n" 2 messages, unfinished, at tools' in printed
    assert f'interrupt {question.id} pending pay(amount=1, memo="")' in printed
    assert "tool_call_id a: approve, edit, reject, respond" in printed
    assert "started pay(amount=9)" in printed
    assert "\x1b" not in printed
    with pytest.raises(BadInput, match="no thread 'u'"):
        show_threads(database, "u")
    assert events(database) == before


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_show_prints_what_the_tool_will_get_each_time_that_it_is_asked(database, capsys, mode):
    def run(input, default_currency):
        @tool
        def pay(amount: int, currency: str = default_currency) -> str:
            """Pay."""
            return "Paid."

        model = ScriptedModel([AIMessage(tool_calls=[{"name": "pay", "args": {"amount": 1}}])])
        gate = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
        with opened(database) as saver:
            agent = create_agent(model, [pay], middleware=[gate], checkpointer=saver, strict_approval=True)
            return asked(agent.invoke(input, {"configurable": {"thread_id": "t"}}))

    def shown():
        show_threads(str(database), "t")
        return " ".join(capsys.readouterr().out.split())

    first = run(GO, "EUR")
    assert f'interrupt {first.id} pending pay(amount=1, currency="EUR")' in shown()

    second = run(Command(resume={first.id: {"type": "approve"}}), "USD")
    printed = shown()
    assert f'interrupt {second.id} pending pay(amount=1, currency="USD")' in printed
    assert first.id not in printed


def test_show_makes_no_tables(database):
    sql(database, "CREATE TABLE other (n INTEGER)")
    with pytest.raises(BadInput, match="no toolcall threads"):
        show_threads(database)


def test_show_says_that_a_thread_was_cancelled(database, capsys):
    paused(database)
    with opened(database) as saver:
        build([], saver=saver).cancel(CONFIG)
    show_threads(database)
    assert "3 messages, cancelled" in capsys.readouterr().out
