"""An agent that ends with a validated object. The model's replies are scripted, so this needs no key."""

from pydantic import BaseModel, Field

from toolcall import AIMessage
from toolcall.agent import create_agent
from toolcall.testing import ScriptedModel


class Quote(BaseModel):
    """The price of an order."""

    product: str
    cents: int = Field(gt=0)


def price(product: str) -> int:
    """Give a product's price in cents."""
    return {"tea": 450}[product]


print("The model's replies are scripted.")
model = ScriptedModel(
    [
        AIMessage(tool_calls=[{"name": "price", "args": {"product": "tea"}}]),
        AIMessage(tool_calls=[{"name": "Quote", "args": {"product": "tea", "cents": "4.50 euros"}}]),  # Sent back.
        AIMessage(tool_calls=[{"name": "Quote", "args": {"product": "tea", "cents": 450}}]),
    ]
)
state = create_agent(model, [price], response_format=Quote).invoke({"messages": "Quote me for tea."})
for message in state["messages"]:
    message.pretty_print()
assert state["messages"][4].status == "error"
assert state["structured_response"] == Quote(product="tea", cents=450)
