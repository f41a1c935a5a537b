"""Mistakes that mypy and pyright must both report. `.ci/check_types.py` checks this file, and nothing runs it."""

from right_uses import Customer, Invoice, Shop, agent, model, question, refund, stock_level

from toolcall import AIMessageChunk, ChatAnthropic, ChatOpenAI, RunConfig, init_chat_model, tool
from toolcall.agent import Agent, Command, Decision, Interrupt, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware, ModelRequest, ToolCallRequest


async def tools() -> None:
    refund("A1", cents="5")  # mistake
    refund(cents=5)  # mistake
    refund("A1", dollars=5)  # mistake
    print(refund("A1") + 1)  # mistake
    await stock_level(7)  # mistake
    Shop().price(7)  # mistake
    tool(idempotant=True)  # mistake
    tool(timeout="5")  # mistake
    agent.as_tool(name="clerk", timout=5)  # mistake


async def settings() -> None:
    init_chat_model("openai:gpt-6.2-sol", temprature=0)  # mistake
    init_chat_model("openai:gpt-6.2-sol", temperature="0")  # mistake
    init_chat_model("openai:gpt-6.2-sol", reasoning_effort="hihg")  # mistake
    ChatOpenAI("gpt-6.2-sol", max_token=5)  # mistake
    ChatAnthropic("claude-sonnet-5-6", prompt_cache="2h")  # mistake
    model.bind(max_tokens="5")  # mistake
    model.bind_tools([refund], tool_choise="any")  # mistake
    model.bind_tools([refund]).invoke("Hi", temprature=0)  # mistake
    await model.ainvoke("Hi", text_tool_calls="yes")  # mistake
    model.stream("Hi", temprature=0)  # mistake


def configs() -> RunConfig:
    agent.invoke(question, {"thread_id": "7"})  # mistake
    agent.invoke(question, {"configurable": {"thread_id": "7"}, "recursion_limt": 9})  # mistake
    agent.stream(question, {"recursion_limit": "9"})  # mistake
    agent.get_state({"thread_id": "7"})  # mistake
    model.batch(["Hi"], {"max_concurency": 2})  # mistake
    return {"configurabel": {"thread_id": "7"}}  # mistake


def streams() -> None:
    agent.stream(question, stream_mode="message")  # mistake
    agent.astream(question, stream_mode=["updates", "tokens"])  # mistake
    print(sum(model.stream("Hi"), AIMessageChunk()).txt)  # mistake
    print(AIMessageChunk() + "text")  # mistake


def decisions(pause: Interrupt) -> Decision:
    agent.invoke(Command(resume={"decisions": [{"type": "aprove"}]}))  # mistake
    agent.invoke(Command(resume={pause.id: {"decisions": [{"type": "approve"}, {"type": "deny"}]}}))  # mistake
    agent.invoke(Command(resume={pause.id: {"type": "edit"}}))  # mistake
    agent.stream(Command(resume={"type": "respond"}))  # mistake
    misspelt = Command(resume={"decisions": [{"type": "aprove"}]})
    agent.invoke(misspelt)  # mistake
    HumanInTheLoopMiddleware({"refund": {"allowed_decisions": ["aprove"]}})  # mistake
    HumanInTheLoopMiddleware({"refund": {"allowed": ["approve"]}})  # mistake
    return {"type": "aprove"}  # mistake


def overrides(request: ModelRequest[Customer], call: ToolCallRequest) -> None:
    request.override(temperature=0)  # mistake
    request.override(system_promt="Be brief.")  # mistake
    request.override(messages="Hi")  # mistake
    call.override(args={})  # mistake
    call.override(tool_call={"args": {}})  # mistake
    print(request.runtime.context.nmae)  # mistake


def answers() -> None:
    print(model.with_structured_output(Invoice).invoke("Hi").dollars)  # mistake
    print(model.with_structured_output(Invoice, include_raw=True).invoke("Hi").cents)  # mistake
    model.with_structured_output(Invoice, method="json")  # mistake
    for item in model.with_structured_output(Invoice).stream("Hi"):
        print(item.cents)  # mistake


def agents() -> Agent[Customer, Customer]:
    agent.invoke("Hi")  # mistake
    agent.invoke(question, context=Invoice(cents=1))  # mistake
    agent.invoke(question, contxt=Customer("Amy"))  # mistake
    agent.stream(question, context="Amy")  # mistake
    result = agent.invoke(question)
    print(result["structured_response"].dollars)  # mistake
    print(result["messages"][-1].txt)  # mistake
    print(result["messages"].text)  # mistake
    return create_agent(model, context_schema=Customer, response_format=Invoice)  # mistake
