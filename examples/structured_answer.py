"""An agent that ends with a validated object. The model's replies are scripted, so this needs no key."""

from pydantic import BaseModel, Field

from toolcall import AIMessage, ToolMessage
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
        # This answer fails validation, so the model is told and answers again.
        AIMessage(tool_calls=[{"name": "Quote", "args": {"product": "tea", "cents": "4.50 euros"}}]),
        AIMessage(tool_calls=[{"name": "Quote", "args": {"product": "tea", "cents": 450}}]),
    ]
)
agent = create_agent(model, [price], response_format=Quote)
state = agent.invoke({"messages": "Quote me for tea."})
for message in state["messages"]:
    message.pretty_print()

feedback = state["messages"][4]
assert isinstance(feedback, ToolMessage)
assert feedback.status == "error"
assert state["structured_response"] == Quote(product="tea", cents=450)
