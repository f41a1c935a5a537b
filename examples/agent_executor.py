"""LangChain's `AgentExecutor` example. The model's replies are scripted, so this needs no key; the tools really run."""

from toolcall import AIMessage, tool
from toolcall.agent import AgentExecutor, ChatPromptTemplate, create_tool_calling_agent
from toolcall.testing import ScriptedModel


@tool
def magic_function(input: int) -> int:
    """Apply a magic function to an input."""
    return input + 2


@tool
def get_word_length(word: str) -> int:
    """Give the length of a word."""
    return len(word)


print("The model's replies are scripted.")
calls = [
    {"name": "magic_function", "args": {"input": 3}},
    {"name": "get_word_length", "args": {"word": "chrysanthemum"}},
]
model = ScriptedModel([AIMessage(tool_calls=calls), "The value is 5, and the word has 13 letters."])
tools = [magic_function, get_word_length]
prompt = ChatPromptTemplate.from_messages(
    [
        ("system", "You are a helpful assistant."),
        ("placeholder", "{chat_history}"),
        ("human", "{input}"),
        ("placeholder", "{agent_scratchpad}"),
    ]
)
agent = create_tool_calling_agent(model, tools, prompt)
executor = AgentExecutor(agent=agent, tools=tools, verbose=True, return_intermediate_steps=True)

question = "What is the value of magic_function(3)? Also, what is the length of the word chrysanthemum?"
result = executor.invoke({"input": question})
print(result["output"])

tool_results = [value for action, value in result["intermediate_steps"]]
assert tool_results == [5, 13]
