"""Programs of the kinds that LangChain's documentation teaches. Only the imports and the scripted model are ours."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired

import pytest
from pydantic import BaseModel, Field

from toolcall.agent import (
    REMOVE_ALL_MESSAGES,
    AgentState,
    Command,
    InMemorySaver,
    InMemoryStore,
    StructuredOutputValidationError,
    ToolStrategy,
    create_agent,
    get_stream_writer,
    interrupt,
)
from toolcall.agent.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRequest,
    PIIMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    ToolCallLimitMiddleware,
    before_model,
    dynamic_prompt,
    hook_config,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from toolcall.testing import ScriptedModel
from toolcall.tools import (
    BaseTool,
    InjectedState,
    InjectedStore,
    InjectedToolArg,
    InjectedToolCallId,
    RunnableConfig,
    StructuredTool,
    Tool,
    ToolException,
    ToolRuntime,
    convert_to_openai_tool,
    tool,
)

ASK = {"messages": [{"role": "user", "content": "Where is my parcel?"}]}
THREAD: RunnableConfig = {"configurable": {"thread_id": "1"}}


def calling(name, call_id="c1", **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": call_id}])


def model_that_calls(name, **args):
    return ScriptedModel([calling(name, **args), "Done"])


def texts(state):
    return [message.text for message in state["messages"]]


@tool
def track(parcel: str) -> str:
    """Say where a parcel is."""
    return f"{parcel} is in Leeds"


@dataclass
class Context:
    customer: str


class CustomerState(AgentState):
    customer: NotRequired[str]


def test_an_agent_with_a_plain_function():
    def locate(parcel: str) -> str:
        """Say where a parcel is."""
        return "Leeds"

    agent = create_agent(model=model_that_calls("locate", parcel="P1"), tools=[locate], system_prompt="Be brief.")
    assert texts(agent.invoke(ASK))[2:] == ["Leeds", "Done"]


def test_inspecting_a_tool():
    assert (track.name, track.description) == ("track", "Say where a parcel is.")
    assert track.args["parcel"]["type"] == "string"
    assert track.args_schema.model_json_schema()["required"] == ["parcel"]
    assert convert_to_openai_tool(track)["function"]["parameters"]["required"] == ["parcel"]


def test_a_tool_with_a_schema_and_a_name():
    class Quote(BaseModel):
        grams: int = Field(description="The weight")
        speed: Literal["slow", "fast"] = "slow"

    @tool("quote", args_schema=Quote, return_direct=True)
    def price(grams: int, speed: str = "slow") -> str:
        """Price a parcel."""
        return f"{grams} {speed}"

    assert texts(create_agent(model_that_calls("quote", grams=5), [price]).invoke(ASK))[-1] == "5 slow"


def test_a_structured_tool_that_handles_its_errors():
    def locate(parcel: str) -> str:
        """Say where a parcel is."""
        raise ToolException(f"{parcel} is lost")

    assert StructuredTool.from_function(func=locate, handle_tool_error=True).invoke({"parcel": "P1"}) == "P1 is lost"


def test_a_tool_of_one_string():
    shout = Tool(name="shout", func=lambda text: text.upper(), description="Shout.")
    assert asyncio.run(shout.ainvoke("hi")) == "HI"


def test_a_subclass_of_base_tool():
    class Query(BaseModel):
        parcel: str

    class Locate(BaseTool):
        name: str = "locate"
        description: str = "Say where a parcel is."
        args_schema: type[BaseModel] = Query
        depot: str = Field(default="Leeds")

        def _run(self, parcel: str, run_manager=None) -> str:
            return self.depot

    assert [each.invoke({"parcel": "P1"}) for each in (Locate(), Locate(depot="York"))] == ["Leeds", "York"]


def test_content_and_artifact():
    @tool(response_format="content_and_artifact")
    def scans(count: int) -> tuple[str, list[int]]:
        """List the scans."""
        return f"{count} scans", list(range(count))

    message = scans.invoke({"type": "tool_call", "name": "scans", "args": {"count": 2}, "id": "c1"})
    assert (message.content, message.artifact) == ("2 scans", [0, 1])


def test_an_argument_that_the_program_adds():
    @tool
    def parcels(limit: int, customer: Annotated[str, InjectedToolArg]) -> str:
        """List a customer's parcels."""
        return f"{limit} for {customer}"

    (call,) = model_that_calls("parcels", limit=2).bind_tools([parcels]).invoke("List them").tool_calls
    call["args"]["customer"] = "amy"
    assert parcels.invoke(call).content == "2 for amy"


def test_a_tool_that_reads_the_config():
    @tool
    def whoami(config: RunnableConfig) -> str:
        """Name the customer."""
        return config["configurable"]["customer"]

    agent = create_agent(model_that_calls("whoami"), [whoami])
    assert texts(agent.invoke(ASK, config={"configurable": {"customer": "amy"}}))[2] == "amy"


def test_injected_state_store_and_call_id():
    @tool
    def sign_in(
        state: Annotated[dict, InjectedState],
        store: Annotated[Any, InjectedStore()],
        tool_call_id: Annotated[str, InjectedToolCallId],
    ) -> Command:
        """Sign the customer in."""
        store.put(("visits",), "amy", {"messages": len(state["messages"])})
        return Command(update={"customer": "amy", "messages": [ToolMessage("OK", tool_call_id=tool_call_id)]})

    store = InMemoryStore()
    agent = create_agent(model_that_calls("sign_in"), [sign_in], state_schema=CustomerState, store=store)
    assert agent.invoke(ASK)["customer"] == "amy"
    assert store.get(("visits",), "amy").value == {"messages": 2}


def test_a_tool_that_reads_the_context():
    @tool
    def whoami(runtime: ToolRuntime[Context]) -> str:
        """Name the customer."""
        return runtime.context.customer

    agent = create_agent(model_that_calls("whoami"), [whoami], context_schema=Context)
    assert texts(agent.invoke(ASK, context=Context("amy")))[2] == "amy"


def test_a_dynamic_prompt_and_a_dynamic_model():
    other = ScriptedModel(["Other"])

    @dynamic_prompt
    def prompt(request: ModelRequest) -> str:
        return f"Serve {request.runtime.context.customer}."

    @wrap_model_call
    def choose(request: ModelRequest, handler):
        assert request.system_prompt == "Serve amy."
        return handler(request.override(model=other))

    agent = create_agent(ScriptedModel(["First"]), middleware=[prompt, choose], context_schema=Context)
    assert texts(agent.invoke(ASK, context=Context("amy")))[-1] == "Other"


def test_turning_a_tools_error_into_a_message():
    @tool
    def divide(a: int, b: int) -> float:
        """Divide."""
        return a / b

    @wrap_tool_call
    def explain(request, handler):
        try:
            return handler(request)
        except Exception as error:
            return ToolMessage(content=f"Failed: {error}", tool_call_id=request.tool_call["id"])

    agent = create_agent(model_that_calls("divide", a=1, b=0), [divide], middleware=[explain])
    assert texts(agent.invoke(ASK))[2] == "Failed: division by zero"


def test_a_guardrail_that_ends_the_run():
    class Refuses(AgentMiddleware):
        def __init__(self, word: str):
            super().__init__()
            self.word = word

        @hook_config(can_jump_to=["end"])
        def before_agent(self, state, runtime):
            if self.word in state["messages"][0].content:
                return {"messages": [{"role": "assistant", "content": "No."}], "jump_to": "end"}
            return None

    assert texts(create_agent(ScriptedModel([]), middleware=[Refuses("parcel")]).invoke(ASK))[-1] == "No."


def test_trimming_a_thread():
    @before_model
    def trim(state, runtime):
        return {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), state["messages"][-1]]}

    agent = create_agent(ScriptedModel(["A", "B"]), middleware=[trim], checkpointer=InMemorySaver())
    agent.invoke({"messages": "One"}, THREAD)
    agent.invoke({"messages": "Two"}, THREAD)
    assert texts(agent.get_state(THREAD).values) == ["Two", "B"]


def test_a_subclass_that_counts_summaries():
    class Counting(SummarizationMiddleware):
        count = 0

        def before_model(self, state, runtime):
            update = super().before_model(state, runtime)
            self.count += update is not None
            return update

    middleware = Counting(model=ScriptedModel(["Short"]), trigger=("messages", 3), keep=("messages", 1))
    history = [HumanMessage("a"), AIMessage("b"), HumanMessage("c")]
    state = create_agent(ScriptedModel(["OK"]), middleware=[middleware]).invoke({"messages": history})
    assert middleware.count == 1
    assert "Short" in texts(state)[0]


def test_approval():
    review = HumanInTheLoopMiddleware(interrupt_on={"track": {"allowed_decisions": ["approve", "edit"]}})
    agent = create_agent(
        model_that_calls("track", parcel="P1"), [track], middleware=[review], checkpointer=InMemorySaver()
    )
    (pause,) = agent.invoke(ASK, config=THREAD)["__interrupt__"]
    assert pause.value["action_requests"][0]["args"] == {"parcel": "P1"}
    edit = {"type": "edit", "edited_action": {"name": "track", "args": {"parcel": "P2"}}}
    assert "P2 is in Leeds" in texts(agent.invoke(Command(resume={"decisions": [edit]}), config=THREAD))[2]


def test_a_tool_that_asks():
    @tool
    def ask() -> str:
        """Ask for the postcode."""
        return interrupt("Postcode?")

    agent = create_agent(model_that_calls("ask"), [ask], checkpointer=InMemorySaver())
    assert agent.invoke(ASK, THREAD)["__interrupt__"][0].value == "Postcode?"
    assert texts(agent.invoke(Command(resume="LS1"), THREAD))[2] == "LS1"


def test_personal_data():
    agent = create_agent(ScriptedModel(["OK"]), middleware=[PIIMiddleware("email", strategy="redact")])
    assert texts(agent.invoke({"messages": "I am amy@example.com"}))[0] == "I am [REDACTED_EMAIL]"


def test_limits():
    model = ScriptedModel([calling("track", f"c{number}", parcel="P1") for number in range(5)])
    limits = [ModelCallLimitMiddleware(run_limit=2), ToolCallLimitMiddleware(tool_name="track", run_limit=1)]
    messages = create_agent(model, [track], middleware=limits).invoke(ASK)["messages"]
    assert [message.status for message in messages if isinstance(message, ToolMessage)] == ["success", "error"]


def test_a_todo_list():
    todos = [{"content": "Find it", "status": "in_progress"}]
    agent = create_agent(model_that_calls("write_todos", todos=todos), middleware=[TodoListMiddleware()])
    assert agent.invoke(ASK)["todos"] == todos


def test_a_structured_answer_with_a_custom_error():
    class Rating(BaseModel):
        stars: int = Field(ge=1, le=5)

    def explain(error: Exception) -> str:
        assert isinstance(error, StructuredOutputValidationError)
        return f"Fix {error.tool_name}."

    model = ScriptedModel([calling("Rating", stars=9), calling("Rating", "c2", stars=5)])
    state = create_agent(model, response_format=ToolStrategy(Rating, handle_errors=explain)).invoke(ASK)
    assert texts(state)[2] == "Fix Rating."
    assert state["structured_response"] == Rating(stars=5)


def test_streaming_steps_and_progress():
    @tool
    def search() -> str:
        """Search the depots."""
        get_stream_writer()("Searching")
        return "Leeds"

    items = list(create_agent(model_that_calls("search"), [search]).stream(ASK, stream_mode=["updates", "custom"]))
    assert [step for mode, item in items if mode == "updates" for step in item] == ["model", "tools", "model"]
    assert ("custom", "Searching") in items


def test_streaming_tokens():
    agent = create_agent(ScriptedModel(["In Leeds"]), name="clerk")
    items = list(agent.stream(ASK, {"metadata": {"shop": 7}}, stream_mode="messages"))
    assert "".join(token.text for token, _ in items) == "In Leeds"
    metadata = items[0][1]
    assert (metadata["langgraph_node"], metadata["lc_agent_name"], metadata["shop"]) == ("model", "clerk", 7)


@pytest.mark.parametrize(
    "unsupported",
    [
        lambda agent: agent.with_config({"recursion_limit": 5}),
        lambda agent: agent.astream_events(ASK),
        lambda agent: agent.invoke(ASK, version="v2"),
        lambda agent: list(agent.stream(ASK, stream_mode="debug")),
        lambda agent: ScriptedModel([]) | str,
        lambda agent: ScriptedModel([]).with_fallbacks([]),
    ],
)
def test_what_is_not_supported_raises(unsupported):
    with pytest.raises((AttributeError, TypeError, ValueError)):
        unsupported(create_agent(ScriptedModel(["OK"])))
