"""The requests that `probe` makes, and how the reply to each is judged."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ValidationError

from toolcall import AIMessage, HumanMessage, SystemMessage, ToolMessage
from toolcall._internal.json import JSON
from toolcall.messages import BaseMessage
from toolcall.messages.types import all_calls
from toolcall.wire.reasoning import LEVELS

from ._probe_abilities import Ability, Choice, Images, Level, StrictTools, Switch

# A PNG of 64 by 64 pixels, all green.
_GREEN_SQUARE = (
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAlC+aJAAAATElEQVR42u3PQQkAAAgAseufx4BG8C0MVmA1/SYgICAgICAg"
    "ICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgcFkYSECmZsDhmwAAAABJRU5ErkJggg=="
)


class Outcome(StrEnum):
    """What came of a check."""

    WORKS = "works"
    ACCEPTED = "accepted"  # No reply can show more than that the request was taken.
    IGNORED = "ignored"
    REFUSED = "refused"
    WRONG = "wrong answer"  # This may be the model's weakness, so it corrects no fact.
    UNCLEAR = "unclear"
    ERROR = "error"


@dataclass(frozen=True)
class Check:
    """One request.

    Attributes:
        ability: The belief that it tests. Without one, it is something that every model is expected to do.
        contrast: The name of an earlier check. Unless that one works, a good reply to this one proves nothing.
    """

    name: str
    messages: list[BaseMessage]
    judge: Callable[[AIMessage], Outcome]
    options: JSON = field(default_factory=dict)
    stream: bool = False
    ability: Ability | None = None
    contrast: str | None = None


def add(a: int, b: int) -> None:
    """Add two integers."""


def multiply(a: int, b: int) -> None:
    """Multiply two integers."""


def paint(colour: Literal["red", "blue"]) -> None:
    """Paint the wall."""


def take_photo() -> None:
    """Take a photo of the wall."""


class Product(BaseModel):
    """The result of a multiplication."""

    product: int


def _calls(*names: str) -> Callable[[AIMessage], Outcome]:
    def judge(reply: AIMessage) -> Outcome:
        called = {call["name"] for call in reply.tool_calls}
        return Outcome.WORKS if called.issuperset(names) else Outcome.WRONG

    return judge


def _says(word: str) -> Callable[[AIMessage], Outcome]:
    def judge(reply: AIMessage) -> Outcome:
        return Outcome.WORKS if word in reply.text.lower() else Outcome.WRONG

    return judge


def _accepted(reply: AIMessage) -> Outcome:
    return Outcome.ACCEPTED


def _obeyed(condition: bool) -> Outcome:
    return Outcome.WORKS if condition else Outcome.IGNORED


def _makes_a_call(reply: AIMessage) -> Outcome:
    return _obeyed(bool(all_calls(reply)))


def _calls_only_add(reply: AIMessage) -> Outcome:
    called = {call["name"] for call in all_calls(reply)}
    return _obeyed(called == {"add"})


def _makes_no_call(reply: AIMessage) -> Outcome:
    is_in_the_text = '"multiply"' in reply.text  # Some servers only stop parsing the model's calls.
    return _obeyed(not all_calls(reply) and not is_in_the_text)


def _makes_one_call(reply: AIMessage) -> Outcome:
    return _obeyed(len(all_calls(reply)) <= 1)


def _keeps_to_the_schema(reply: AIMessage) -> Outcome:
    # A model may keep to it unforced, so only a breach proves anything.
    return Outcome.IGNORED if reply.invalid_tool_calls else Outcome.ACCEPTED


def _is_a_product(reply: AIMessage) -> Outcome:
    try:
        Product.model_validate_json(reply.text)
    except ValidationError:
        return Outcome.IGNORED
    return Outcome.WORKS


_ARITHMETIC = {"tools": [add, multiply]}
_ONE_SUM: list[BaseMessage] = [HumanMessage("What is 3 * 12? Use a tool.")]
_TWO_SUMS: list[BaseMessage] = [HumanMessage("What is 3 * 12? Also, what is 11 + 49? Call both tools at once.")]
_GREETING: list[BaseMessage] = [HumanMessage("Say hello, and nothing else.")]
_PHOTO: list[BaseMessage] = [
    HumanMessage("Take a photo of the wall, and name its colour in one word."),
    AIMessage(tool_calls=[{"id": "photo0001", "name": "take_photo", "args": {}}]),
    ToolMessage([{"type": "image", "mime_type": "image/png", "base64": _GREEN_SQUARE}], tool_call_id="photo0001"),
]
# Signed reasoning that this provider did not make, and a call whose id most providers would not allow.
_FOREIGN_HISTORY: list[BaseMessage] = [
    HumanMessage("What is 317 * 12?"),
    AIMessage(
        [{"type": "reasoning", "reasoning": "Multiply.", "origin": "elsewhere", "native": {"signature": "c2lnbmVk"}}],
        tool_calls=[{"id": "elsewhere/call#1", "name": "multiply", "args": {"a": 317, "b": 12}}],
    ),
    ToolMessage("3804", tool_call_id="elsewhere/call#1"),
]

# Where a check is of a switch, its prompt asks for the opposite, so that a server that ignores the switch shows it.
CHECKS = [
    Check("single call", [SystemMessage("Be brief."), *_ONE_SUM], _calls("multiply"), _ARITHMETIC),
    Check("parallel calls", _TWO_SUMS, _calls("add", "multiply"), _ARITHMETIC),
    Check("streamed call", _ONE_SUM, _calls("multiply"), _ARITHMETIC, stream=True),
    Check(
        "one call at a time",
        _TWO_SUMS,
        _makes_one_call,
        {**_ARITHMETIC, "parallel_tool_calls": False},
        ability=Switch("parallel_switch"),
        contrast="parallel calls",
    ),
    Check("forced: any tool", _GREETING, _makes_a_call, {**_ARITHMETIC, "tool_choice": "any"}, ability=Choice("any")),
    Check(
        "forced: named tool",
        _ONE_SUM,
        _calls_only_add,
        {**_ARITHMETIC, "tool_choice": "add"},
        ability=Choice("named"),
        contrast="single call",
    ),
    Check(
        "forced: no tool",
        _ONE_SUM,
        _makes_no_call,
        {**_ARITHMETIC, "tool_choice": "none"},
        ability=Choice("none"),
        contrast="single call",
    ),
    Check(
        "strict tool",
        [HumanMessage('Call paint with the colour "purple", exactly as written.')],
        _keeps_to_the_schema,
        {"tools": [paint], "strict": True},
        ability=StrictTools(),
    ),
    Check("image in a result", _PHOTO, _says("green"), {"tools": [take_photo]}, ability=Images()),
    Check(
        "structured output",
        [HumanMessage("What is 3 * 12?")],
        _is_a_product,
        {"response_format": Product},
        ability=Switch("structured_output"),
    ),
    Check("another's history", _FOREIGN_HISTORY, _says("804"), _ARITHMETIC),
    Check("common settings", _GREETING, _accepted, {"temperature": 0.5, "stop": "END", "seed": 1}),
    *(
        Check(f"reasoning: {level}", _GREETING, _accepted, {"reasoning_effort": level}, ability=Level(level))
        for level in LEVELS
    ),
]
