"""The agents that the workers serve: a model that follows its message, two ways to pay, and a sub-agent."""

import asyncio
import json
import random

from toolcall import AIMessage, BaseChatModel, HumanMessage, tool
from toolcall.agent import ToolRuntime, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware

from .plans import Mishap

TASK_QUEUE = "chaos"
LAST_REPLY = "Done."


class ObedientModel(BaseChatModel):
    """Makes the calls that the latest message lists, one reply after another. It keeps nothing between requests."""

    def _generate(self, messages, **options):
        replies_so_far = 0
        for message in reversed(messages):
            if isinstance(message, AIMessage):
                replies_so_far += 1
            elif isinstance(message, HumanMessage) and message.text.startswith("{"):
                remaining = json.loads(message.text)["replies"][replies_so_far:]
                return AIMessage(tool_calls=remaining[0]) if remaining else AIMessage(LAST_REPLY)
        raise ValueError("The request has no script.")


def create_agents(saver, ledger):
    """Return an agent for each `interrupt_mode`, under that name."""

    @tool
    async def pay(reference: str, cents: int, mishap: Mishap, expires: bool) -> str:
        """Pay through a bank that does not notice duplicates."""
        return await _attempt_payment(ledger, reference, cents, mishap, idempotency_key=None)

    @tool(idempotent=True)
    async def transfer(reference: str, cents: int, mishap: Mishap, expires: bool, runtime: ToolRuntime) -> str:
        """Pay through a bank that takes each key once."""
        return await _attempt_payment(ledger, reference, cents, mishap, runtime.idempotency_key)

    clerk = create_agent(ObedientModel(), [pay, transfer], name="clerk")
    return {
        mode: create_agent(
            ObedientModel(),
            [pay, transfer, clerk.as_tool(description="Makes payments.")],
            middleware=[HumanInTheLoopMiddleware({"pay": True, "transfer": True}, interrupt_mode=mode)],
            checkpointer=saver,
            strict_approval=True,
        )
        for mode in ("batched", "per_call")
    }


def is_doubt(question):
    return question.value.get("type") == "tool_in_doubt"


def requests_of(question):
    """Return the calls that an approval is about, whether it is batched or not."""
    return question.value.get("action_requests", [question.value])


def is_left_to_expire(question):
    return not is_doubt(question) and any(request["args"]["expires"] for request in requests_of(question))


async def _attempt_payment(ledger, reference, cents, mishap, idempotency_key):
    if await ledger.has_had_mishap(reference):
        mishap = Mishap.NONE
    attempt_id = await ledger.start_attempt(reference)
    chance = random.Random(reference)

    async def wait_for_bank(raises, hangs):
        await asyncio.sleep(chance.uniform(0.1, 0.5))
        if raises:
            await ledger.set_status(attempt_id, "raised")
            raise ConnectionError("The bank hung up.")
        if hangs:
            await ledger.set_status(attempt_id, "hanging")
            await asyncio.Event().wait()

    await wait_for_bank(raises=mishap is Mishap.RAISES_BEFORE, hangs=mishap is Mishap.HANGS_BEFORE)
    await ledger.pay(reference, cents, idempotency_key)
    await wait_for_bank(raises=mishap is Mishap.RAISES_AFTER, hangs=mishap is Mishap.HANGS_AFTER)
    await ledger.set_status(attempt_id, "returned")
    return f"Paid {cents}."
