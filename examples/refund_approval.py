"""A refund that pauses in one process and is approved in another. It needs no key.

python examples/refund_approval.py                        # both, in a temporary folder
python examples/refund_approval.py request FOLDER         # prints the id of the question
python examples/refund_approval.py approve FOLDER ID
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from toolcall import AIMessage, tool
from toolcall.agent import Command, ResumeError, SqliteSaver, ToolRuntime, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware
from toolcall.testing import ScriptedModel

CONFIG = {"configurable": {"thread_id": "ticket-7"}}


def support_agent(folder, reply):
    @tool
    def refund(order: str, cents: int, runtime: ToolRuntime) -> str:
        """Refund an order."""
        with Path(folder, "refunds.txt").open("a") as ledger:  # A payment service would take the key.
            print(order, cents, runtime.idempotency_key, file=ledger)
        return "ok"

    return create_agent(
        ScriptedModel([reply]),  # Or a model string, such as "anthropic:claude-sonnet-4-5".
        [refund],
        middleware=[HumanInTheLoopMiddleware({"refund": True})],
        checkpointer=SqliteSaver(Path(folder, "threads.db")),
    )


def request(folder):
    reply = AIMessage(tool_calls=[{"name": "refund", "args": {"order": "A-1042", "cents": 1250}, "id": "call_1"}])
    state = support_agent(folder, reply).invoke({"messages": "Order A-1042 arrived broken."}, CONFIG)
    (question,) = state["__interrupt__"]
    print(question.value["action_requests"][0]["description"])
    print(question.id)


def approve(folder, question_id):
    agent = support_agent(folder, "Refunded 12.50 for order A-1042.")
    try:
        state = agent.invoke(Command(resume={question_id: {"type": "approve"}}), CONFIG)
        print(state["messages"][-1].text)
    except ResumeError as error:
        print(f"Refused: {error}")


def in_new_process(*arguments):
    output = subprocess.check_output([sys.executable, __file__, *arguments], text=True)
    print(f"$ {arguments[0]}\n{output}")
    return output


def both():
    with tempfile.TemporaryDirectory() as folder:
        ledger = Path(folder, "refunds.txt")
        question_id = in_new_process("request", folder).split()[-1]
        assert not ledger.exists()
        assert in_new_process("approve", folder, question_id).startswith("Refunded")
        assert in_new_process("approve", folder, question_id).startswith("Refused")  # A double click.
        assert [line.split()[:2] for line in ledger.read_text().splitlines()] == [["A-1042", "1250"]]


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            both()
        case ["request", folder]:
            request(folder)
        case ["approve", folder, question_id]:
            approve(folder, question_id)
        case _:
            sys.exit(__doc__)
