"""The agent that the workers run, and that clients read results through. Nothing in it knows of Temporal."""

import os
from pathlib import Path

from toolcall import AIMessage, BaseChatModel, ToolMessage, tool
from toolcall.agent import PostgresSaver, SqliteSaver, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware

NAME = "payables"
TASK_QUEUE = "agents"


class Clerk(BaseChatModel):
    """Stands in for a model. It replies from the messages alone, so any worker can take any step."""

    def _generate(self, messages, **options):
        last = messages[-1]
        if isinstance(last, ToolMessage):
            return AIMessage(summarize(last))
        _, payee, euros = last.text.split()
        call = {"name": "pay", "args": {"payee": payee, "euros": int(euros)}}
        return AIMessage(tool_calls=[call], response_metadata={"worker": os.getpid()})


def summarize(result):
    if result.status != "error":
        return "The invoice is paid."
    if "may have taken effect" in result.text:
        return "I do not know whether it was paid. Please check the ledger."
    return "I did not pay it."


def open_saver(database):
    return PostgresSaver(database) if "://" in database else SqliteSaver(database)


def create_payables(saver, ledger):
    @tool
    def pay(payee: str, euros: int) -> str:
        """Pay an invoice."""
        with Path(ledger).open("a") as file:
            print(payee, euros, os.getpid(), file=file)
        return f"Worker {os.getpid()} paid {payee} {euros} euros."

    return create_agent(
        Clerk(),  # Or a model string, such as "anthropic:claude-sonnet-5-6".
        [pay],
        middleware=[HumanInTheLoopMiddleware({"pay": True})],
        checkpointer=saver,
        strict_approval=True,
    )
