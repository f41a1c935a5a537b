"""Tools that the provider defines and the client runs, such as a shell.

A caller binds the provider's declaration beside a tool of the same name. A wire supports such tools in four steps.

1. Override `Adapter.client_tool` to return a `ClientTool` for each declaration that the client has to run. Its
   `definition` is then in `prompt.tools.provider_tools`, and the tools in its `names` are left out of
   `prompt.tools.functions`. Every other provider gets those tools as functions. `prompt.tools.declared` finds the
   `ClientTool` by a tool's name, for instance that of `prompt.tools.chosen`.
2. In the decoder, read the item as any call, with `reply.add_call(id, name, arguments, native)`. Put in `native`
   whatever says what kind of item it was. The paired tool's schema checks the arguments. For a call whose input is free
   text, use `reply.write_free_text` and `reply.end_free_text` in place of arguments. For an item that cannot be
   understood, call `reply.refuse`.
3. In the builder, a `tool_call` block has that `native` again, but only at the provider that made it. Anywhere else it
   is a plain function call, and there is nothing to do. `free_text_in` undoes a free-text call.
4. The `tool_result` block of a call with `native` also has `call`, which is that `tool_call` block, and the `artifact`
   of its `ToolMessage`. An artifact is never sent, but it is where a tool acknowledges a safety check.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._internal.json import JSON
from ..messages.arguments import parse_value
from ..tools import BaseTool

# The parameter that free text fills when no tool is paired with its declaration.
FREE_TEXT_PARAMETER = "input"
# The argument under which a history sends the text of a call that is not a JSON object.
UNPARSED = "unparsed_arguments"
# The key in `response_metadata` that lists the `in_order` tools of a reply with several such calls.
ORDERED_TOOLS = "ordered_tools"
EARLIER_ACTION_FAILED = "Not executed: an earlier computer action in this turn failed."


@dataclass(frozen=True)
class ClientTool:
    """What a wire knows about a declaration whose calls the client runs.

    Attributes:
        definition: The declaration as it is sent.
        names: The names that its calls have in `tool_calls`. A toolset or a namespace has several.
        free_text: Those of `names` whose input is free text.
        warnings: Arguments that must not go unheeded, such as a safety check. A call that has one is invalid unless the
            paired tool takes it, since an argument that a tool lacks would otherwise be left out.
        can_be_named: The wire's `tool_choice` can name it. Otherwise it is forced by being the only tool sent.
        hints: Arguments that are simply left out if the paired tool does not take them, such as a limit on output.
        in_order: Its calls in one reply build on each other, so they run one at a time and stop at a failure.
    """

    definition: JSON
    names: tuple[str, ...]
    free_text: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    can_be_named: bool = True
    hints: tuple[str, ...] = ()
    in_order: bool = False


DeclarationReader = Callable[[JSON], ClientTool | None]


def takes(tool: BaseTool, argument: str) -> bool:
    """Return whether `tool` has a parameter of this name. Its `**kwargs` show no intent to heed it."""
    return argument in tool.parameters.get("properties", {})


def free_text_parameter(tool: BaseTool) -> str | None:
    """Return the parameter that free text fills: the only one, or the only required one, if it takes a string."""
    properties = tool.parameters.get("properties", {})
    candidates = tool.parameters.get("required") or list(properties)
    if len(candidates) != 1:
        return None
    name: str = candidates[0]
    return name if _takes_a_string(properties.get(name, {})) else None


def free_text_in(args: JSON) -> str | None:
    """Return the input of an earlier free-text call, or `None` if its arguments are no longer just that."""
    match list(args.values()):
        case [str(text)] if UNPARSED not in args:
            return text
    return None


def json_in(text: str) -> Any:
    """Return the value that a tool returned, which has become text on its way here, or `None` if it is not JSON."""
    try:
        return parse_value(text)
    except ValueError:
        return None


def _takes_a_string(schema: JSON) -> bool:
    if "anyOf" in schema:
        return any(_takes_a_string(option) for option in schema["anyOf"])
    types = schema.get("type", "string")
    return "string" in types if isinstance(types, list) else bool(types == "string")
