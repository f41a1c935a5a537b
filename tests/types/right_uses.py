"""Programs that neither mypy nor pyright may report. `.ci/check_types.py` checks this file, and nothing runs it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, assert_type

from pydantic import BaseModel

from toolcall import (
    AIMessage,
    AIMessageChunk,
    BaseChatModel,
    BaseMessage,
    BaseTool,
    ChatAnthropic,
    ChatOpenAI,
    HumanMessage,
    RunConfig,
    ToolMessage,
    init_chat_model,
    tool,
)
from toolcall.agent import (
    Agent,
    Command,
    Decision,
    Interrupt,
    ProviderStrategy,
    StreamMode,
    ToolRuntime,
    ToolStrategy,
    create_agent,
)
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.chat_models import ModelSettings, PartialAnswer


class Invoice(BaseModel):
    cents: int


class Refusal(TypedDict):
    reason: str


@dataclass
class Customer:
    name: str


@tool
def refund(order: str, cents: int = 0) -> str:
    """Refund an order."""
    return f"{order}: {cents}"


@tool("stock", idempotent=True, timeout=5)
async def stock_level(product: str) -> int:
    """Count a product."""
    return len(product)


@tool
def hand_off(runtime: ToolRuntime[Customer]) -> Command[Literal["end"]]:
    """End the run."""
    assert_type(runtime.context, Customer)
    agent.invoke({"messages": "Hi"}, runtime.config)
    return Command(update={"messages": []}, goto="end")


@tool
def unannotated_tool(order, cents):
    """Refund an order."""


class Shop:
    shared = refund

    @tool
    def price(self, product: str) -> int:
        """Give a price."""
        return len(product)

    @tool(idempotent=True)
    @classmethod
    def is_open(cls, hour: int) -> bool:
        """Say whether the shop is open."""
        return hour > 8


class Echo(BaseChatModel):
    def _generate(self, messages: list[BaseMessage], **options: Any) -> AIMessage:
        return AIMessage(messages[-1].text)


model = init_chat_model("openai:gpt-6.2-sol", temperature=0, reasoning_effort="low", max_retries=0)
agent = create_agent(model, [refund, stock_level], context_schema=Customer, response_format=Invoice)
question = {"messages": "Hi"}


async def tools() -> None:
    assert_type(refund("A1", cents=5), str)
    assert_type(await stock_level("tea"), int)
    assert_type(Shop().price("tea"), int)
    assert_type(Shop.is_open(9), bool)
    assert_type(Shop().shared("A1"), str)
    assert_type(refund.name, str)
    unannotated_tool("A1", 5)
    refund.invoke({"order": "A1"})

    several = [refund, stock_level, hand_off]
    model.bind_tools(several, tool_choice="any", temperature=0)
    create_agent(model, several)
    by_name: dict[str, BaseTool] = {item.name: item for item in several}
    by_name["clerk"] = agent.as_tool(name="clerk", timeout=5)


async def models() -> None:
    settings: ModelSettings = {"api_key": "key", "stop": ["END"], "prompt_cache": "5m"}
    ChatAnthropic("claude-sonnet-5-6", **settings)
    ChatOpenAI(model="gpt-6.2-sol", use_responses_api=False, extra_body={"store": False})
    assert_type(model.bind(max_tokens=None).invoke([("user", "Hi"), HumanMessage("Hi")], seed=1), AIMessage)
    assert_type(await model.ainvoke("Hi"), AIMessage)
    assert_type(model.batch(["Hi"], {"max_concurrency": 2}), list[AIMessage])
    assert_type(await model.abatch(["Hi"], return_exceptions=True), list[AIMessage | Exception])
    assert_type(Echo().bind(own_option=1).invoke("Hi", another=2), AIMessage)


async def streams() -> None:
    assert_type(sum(model.stream("Hi"), AIMessageChunk()), AIMessageChunk)
    if reply := sum(model.stream("Hi")):
        assert_type(reply, AIMessageChunk)

    unannotated = None
    for chunk in model.stream("Hi"):
        unannotated += chunk

    total: AIMessageChunk | None = None
    async for chunk in model.astream("Hi"):
        total += chunk
        assert_type(total, AIMessageChunk)


async def answers(schema: dict[str, Any]) -> None:
    structured = model.with_structured_output(Invoice)
    assert_type(structured.invoke("Hi"), Invoice)
    assert_type(await structured.ainvoke("Hi"), Invoice)
    assert_type(structured.batch(["Hi"]), list[Invoice])
    assert_type(model.with_structured_output(Refusal).invoke("Hi"), Refusal)
    assert_type(model.with_structured_output(list[Invoice]).invoke("Hi"), list[Invoice])
    assert_type(model.with_structured_output(Invoice | Refusal).invoke("Hi"), Invoice | Refusal)
    assert_type(model.with_structured_output(schema).invoke("Hi"), Any)

    with_raw = model.with_structured_output(Invoice, include_raw=True).invoke("Hi")
    assert_type(with_raw["parsed"], Invoice | None)
    assert_type(with_raw["raw"], AIMessage)

    for item in structured.stream("Hi"):
        if not isinstance(item, PartialAnswer):
            assert_type(item, Invoice)


async def agents(schema: dict[str, Any]) -> dict[str, Any]:
    assert_type(agent, Agent[Customer, Invoice])
    assert_type(create_agent(model), Agent[Any, Any])
    assert_type(create_agent(model, response_format=schema), Agent[Any, Any])
    assert_type(create_agent(model, response_format=list[Invoice]), Agent[Any, list[Invoice]])
    assert_type(create_agent(model, response_format=ProviderStrategy(Invoice)), Agent[Any, Invoice])
    assert_type(create_agent(model, response_format=ToolStrategy(Invoice | Refusal)), Agent[Any, Invoice | Refusal])
    assert_type(create_agent(model, response_format=Invoice | Refusal), Agent[Any, Invoice | Refusal])
    assert_type(create_agent(model, context_schema=Customer), Agent[Customer, Any])
    create_agent(model, response_format=ToolStrategy({"type": "object"}))
    unsubscripted: Agent = agent
    unsubscripted.invoke(None, context=1)

    result = await agent.ainvoke(question, context=Customer("Amy"))
    assert_type(result["messages"], list[BaseMessage])
    assert_type(result["structured_response"], Invoice)
    assert_type(result["__interrupt__"], list[Interrupt])
    assert_type(result["a_key_of_the_state_schema"], Any)
    assert_type(agent.batch([question])[0]["structured_response"], Invoice)
    await asyncio.gather(agent.ainvoke(result, context={"name": "Amy"}))
    return result


def configs() -> None:
    thread = {"configurable": {"thread_id": "7"}}
    limited: RunConfig = {"configurable": {"thread_id": 7, "user": "amy"}, "recursion_limit": 9}
    agent.invoke(question, thread)
    agent.invoke(question, limited)
    agent.invoke(question, {**limited, "confirm_retries": True})
    agent.update_state(agent.get_state(thread).config, {"messages": []})

    modes: list[StreamMode] = ["updates", "custom"]
    agent.stream(question, stream_mode=modes)
    agent.astream(question, stream_mode=["messages", "tools"], subgraphs=True)


def decisions(pause: Interrupt, from_a_form: Any) -> None:
    edit: Decision = {"type": "edit", "edited_action": {"name": "refund", "args": {"cents": 1}}}
    unannotated = [{"type": "approve"}]
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}, edit, {"type": "reject", "message": "No."}]}))
    agent.invoke(Command(resume={pause.id: {"type": "respond", "message": "Done.", "tool_call_id": "1"}}))
    agent.invoke(Command(resume={pause.id: {"decisions": unannotated}}))
    agent.invoke(Command(resume={"decisions": [{"type": "approve"} for _ in pause.tool_call_ids]}))
    agent.invoke(Command(resume=from_a_form))
    agent.invoke(Command(resume={"decisions": from_a_form}))
    agent.invoke(Command(resume="yes"))
    agent.invoke(Command(resume={"type": "address", "city": "Oslo"}))

    HumanInTheLoopMiddleware({"refund": {"allowed_decisions": ["approve", "reject"]}, "stock": False})
    HumanInTheLoopMiddleware({"refund": {"allow_accept": True}})


@wrap_model_call
def route(request: ModelRequest[Customer], handler: Callable[[ModelRequest[Customer]], ModelResponse]) -> ModelResponse:
    changed = request.override(model="openai:gpt-6.2-sol", tools=[refund], system_prompt=request.runtime.context.name)
    return handler(changed.override(messages=request.messages[-2:], model_settings={"temperature": 0}))


@wrap_tool_call
def cap(request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolMessage]) -> ToolMessage:
    return handler(request.override(tool_call={**request.tool_call, "args": {"cents": 1}}, tool=refund))
