"""A shop assistant on a custom model. Each customer gets their own prompt, and small talk goes to a second model.

The replies are scripted by the rules below, so this needs no key. For real ones, use model strings in their place.
"""

import re
from dataclasses import dataclass

from toolcall import AIMessage, BaseChatModel, HumanMessage, ToolMessage, tool
from toolcall.agent import ToolRuntime, create_agent
from toolcall.agent.middleware import ModelRequest, dynamic_prompt, wrap_model_call
from toolcall.testing import ScriptedModel

ORDERS = {("Amy", "A17"): "on its way", ("Ben", "B42"): "being packed"}


@dataclass
class Customer:
    """Who is asking. It comes from your login, never from the model."""

    name: str
    tier: str = "standard"


class ShopModel(BaseChatModel):
    """One method is enough: tools, streaming and async come with the base class."""

    def _generate(self, messages, **options):
        system_prompt = messages[0].text
        name = re.findall(r"You serve (\w+)", system_prompt)[0]
        last = messages[-1]
        if isinstance(last, ToolMessage):
            return AIMessage(f"{name}, that order is {last.text}.")
        if order := re.search(r"[A-Z]\d+", last.text):
            return AIMessage(tool_calls=[{"name": "order_status", "args": {"order": order[0]}}])
        return AIMessage("Which order do you mean?")


@tool
def order_status(order: str, runtime: ToolRuntime[Customer]) -> str:
    """Look up one of the customer's orders."""
    customer = runtime.context
    return ORDERS.get((customer.name, order), "not among your orders")


@dynamic_prompt
def personal_prompt(request: ModelRequest[Customer]) -> str:
    """Write the system prompt for this customer."""
    customer = request.runtime.context
    return f"You serve {customer.name}, a {customer.tier} customer of our shop."


small_model = ScriptedModel(["Good morning!"])


@wrap_model_call
def route_small_talk(request, handler):
    """Send what is not about an order to a cheaper model, with no tools."""
    last = request.messages[-1]
    if isinstance(last, HumanMessage) and "order" not in last.text.lower():
        request = request.override(model=small_model, tools=[])
    return handler(request)


assistant = create_agent(
    ShopModel(),
    [order_status],
    middleware=[personal_prompt, route_small_talk],
    context_schema=Customer,
)


def ask(customer: Customer, question: str) -> str:
    """Print one exchange, and return the answer."""
    state = assistant.invoke({"messages": question}, context=customer)
    answer = state["messages"][-1].text
    print(f"{customer.name}: {question}\nShop: {answer}")
    return answer


if __name__ == "__main__":
    print("The model's replies are scripted.")
    amy = Customer("Amy", tier="gold")
    ben = Customer("Ben")

    answer = ask(amy, "Morning!")
    assert answer == "Good morning!"
    system_message = small_model.requests[0].messages[0]
    assert system_message.text == "You serve Amy, a gold customer of our shop."

    answer = ask(amy, "Where is order A17?")
    assert answer == "Amy, that order is on its way."

    answer = ask(ben, "Where is order A17?")
    assert answer == "Ben, that order is not among your orders."
