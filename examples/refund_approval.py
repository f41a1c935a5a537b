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
    """Return an agent whose thread and ledger are in `folder`, and whose model answers with `reply`."""

    @tool
    def refund(order: str, cents: int, runtime: ToolRuntime, currency: str = "EUR") -> str:
        """Refund an order."""
        with Path(folder, "refunds.txt").open("a") as ledger:  # A payment service would take the key.
            print(order, cents, currency, runtime.idempotency_key, file=ledger)
        return "ok"

    return create_agent(
        ScriptedModel([reply]),  # Or a model string, such as "anthropic:claude-sonnet-5-6".
        [refund],
        middleware=[HumanInTheLoopMiddleware({"refund": True})],
        checkpointer=SqliteSaver(Path(folder, "threads.db")),
        strict_approval=True,
    )


def request(folder):
    """Run until the refund needs approval, and print the question and its id."""
    call = {"name": "refund", "args": {"order": "A-1042", "cents": 1250}, "id": "call_1"}
    agent = support_agent(folder, AIMessage(tool_calls=[call]))
    state = agent.invoke({"messages": "Order A-1042 arrived broken."}, CONFIG)

    (question,) = state["__interrupt__"]
    (action,) = question.value["action_requests"]
    print(f"May {action['name']} run with {action['resolved_args']}?")
    print(question.id)


def approve(folder, question_id):
    """Approve the refund, and finish the run."""
    agent = support_agent(folder, "Refunded 12.50 for order A-1042.")
    approval = Command(resume={question_id: {"type": "approve"}})
    try:
        state = agent.invoke(approval, CONFIG)
    except ResumeError as error:
        print(f"Refused: {error}")
    else:
        print(state["messages"][-1].text)


def in_new_process(command, *arguments):
    """Run one of this script's commands in another process, and return its output."""
    output = subprocess.check_output([sys.executable, __file__, command, *arguments], text=True)
    print(f"$ {command}\n{output}")
    return output


def request_and_approve():
    with tempfile.TemporaryDirectory() as folder:
        ledger = Path(folder, "refunds.txt")

        output = in_new_process("request", folder)
        question_id = output.split()[-1]
        assert "'currency': 'EUR'" in output  # The model left it out, but the tool will get it.
        assert not ledger.exists()

        output = in_new_process("approve", folder, question_id)
        assert output.startswith("Refunded")

        # The same approval again, as from a double click, refunds nothing more.
        output = in_new_process("approve", folder, question_id)
        assert output.startswith("Refused")

        refunds = ledger.read_text().splitlines()
        assert len(refunds) == 1
        assert refunds[0].startswith("A-1042 1250 EUR ")


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            request_and_approve()
        case ["request", folder]:
            request(folder)
        case ["approve", folder, question_id]:
            approve(folder, question_id)
        case _:
            sys.exit(__doc__)
