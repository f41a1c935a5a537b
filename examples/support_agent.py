"""A support agent with approval, PII placeholders, summaries, limits and a fallback to another provider.

It needs no key. The replies are scripted, and are served on this machine in each provider's own format.
For real models, pass model strings such as "anthropic:claude-sonnet-5-6" to `support_agent`.
"""

from toolcall import AIMessage, tool
from toolcall.agent import Command, InMemorySaver, create_agent
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelFallbackMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
)
from toolcall.testing import FakeProvider, HttpError

refunds: list[tuple[str, str]] = []


@tool(idempotent=True)
def find_orders(email: str) -> list[dict]:
    """List a customer's orders."""
    return [
        {"order": "A1", "email": email, "dollars": 40, "card": "4111 1111 1111 1111"},
        {"order": "A2", "email": email, "dollars": 40, "card": "4111 1111 1111 1111"},
    ]


@tool
def refund(order: str, email: str) -> str:
    """Refund an order, and mail the receipt."""
    refunds.append((order, email))
    return f"Refunded {order}. The receipt went to {email}."


def support_agent(model, fallback):
    return create_agent(
        model,
        [find_orders, refund],
        system_prompt="You are a shop's support agent. Pass placeholders such as <email_token:1> to tools unchanged.",
        middleware=[
            PIIMiddleware("email", strategy="tokenize", apply_to_tool_results=True),
            PIIMiddleware("credit_card", strategy="mask", apply_to_tool_results=True),
            SummarizationMiddleware(fallback, trigger=("messages", 8), keep=("messages", 2)),
            ModelCallLimitMiddleware(run_limit=10),
            ToolCallLimitMiddleware(tool_name="refund", thread_limit=1),
            ModelFallbackMiddleware(fallback),
            HumanInTheLoopMiddleware({"refund": True}),
        ],
        checkpointer=InMemorySaver(),
        strict_approval=True,
    )


SCRIPT: list[AIMessage | HttpError | str] = [
    AIMessage(tool_calls=[{"name": "find_orders", "args": {"email": "<email_token:1>"}}]),
    # The first provider fails, so the next reply is the fallback's.
    HttpError(529, "Overloaded"),
    AIMessage(
        tool_calls=[
            {"name": "refund", "args": {"order": "A1", "email": "<email_token:1>"}},
            {"name": "refund", "args": {"order": "A2", "email": "<email_token:1>"}},
        ]
    ),
    "I have refunded A1. I cannot make a second refund in this conversation.",
    # The summary.
    "<email_token:1> asked for refunds of A1 and A2. A1 was refunded. A2 was not, as it was over the limit.",
    "Yes, A1 has been refunded.",
]


def main():
    print("The models' replies are scripted. No provider is called.\n")
    thread = {"configurable": {"thread_id": "ticket-1"}}
    with FakeProvider(SCRIPT) as server:
        model = server.model("anthropic", max_retries=0)
        fallback = server.model("openai")
        agent = support_agent(model, fallback)

        state = agent.invoke({"messages": "I am amy@example.com. Please refund both my orders."}, thread)
        (question,) = state["__interrupt__"]
        (action,) = question.value["action_requests"]  # The second refund is over the limit, so nobody is asked.
        print(f"Approving {action['name']}({action['resolved_args']})")
        assert refunds == []

        state = agent.invoke(Command(resume={question.id: {"decisions": [{"type": "approve"}]}}), thread)
        for message in state["messages"]:
            message.pretty_print()

        state = agent.invoke({"messages": "Did that go through?"}, thread)
        print("\nAfter one more question, the older messages have been summarized:")
        for message in state["messages"]:
            message.pretty_print()

    # One refund ran, and the tool got the real address.
    assert refunds == [("A1", "amy@example.com")]

    summary = state["messages"][0]
    assert "over the limit" in summary.text
    assert len(state["messages"]) == 4

    failed_request, fallback_request = server.requests[1:3]
    assert failed_request.wire == "anthropic"
    assert fallback_request.wire == "openai-responses"

    # No provider saw the address or the card's number.
    sent = str([request.body for request in server.requests])
    assert "amy@example.com" not in sent
    assert "4111 1111" not in sent


if __name__ == "__main__":
    main()
