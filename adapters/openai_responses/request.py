"""Builds a request for OpenAI Responses."""

from toolcall._internal.json import JSON, without_none
from toolcall.wire import Adapter, ClientTool, Profile, Prompt, WireTool
from toolcall.wire.deferred import deferred_tools

from ..facts import openai
from ..facts.wires import ResponsesFacts
from ..openai_chat.formats import json_schema_format
from . import kinds
from .conversation import InputItems
from .deferred import with_added_tools
from .history import ResponsesHistory
from .stream import ResponsesDecoder


class ResponsesAdapter(Adapter):
    """`POST /responses`."""

    wire = "openai-responses"
    path = "/responses"
    decoder = ResponsesDecoder
    history_format = ResponsesHistory
    profile = Profile(
        call_id="[A-Za-z0-9_-]{1,64}",
        strict=openai.STRICT,
        tool_extras=("defer_loading", "allowed_callers"),
        # Any type but those that are known to be Anthropic's, Mistral's or Google's.
        provider_tools=r"(?!.*_\d{8}$)(?!document_library|connector|google_|url_context|code_execution)[a-z0-9_]+",
        structured_output=True,
        strict_turns=False,
        system_anywhere=True,
        media="image/(png|jpeg|gif|webp)|application/pdf",
        media_urls=".*",
        result_media=".*",
        settings={
            "temperature": "temperature",
            "top_p": "top_p",
            "max_tokens": "max_output_tokens",
            "reasoning_effort": "reasoning.effort",
        },
        wire=ResponsesFacts(file_ids=openai.FILE_ID),
    )

    def client_tool(self, declaration: JSON, profile: Profile) -> ClientTool | None:
        """Describe a custom tool, a shell, a patch tool, a computer, a namespace or an MCP server."""
        return kinds.client_tool(declaration)

    def build(self, prompt: Prompt) -> JSON:
        """Return the request body."""
        tools = prompt.tools
        deferred = deferred_tools(prompt)
        definitions = [_function_tool(tool) for tool in deferred.up_front]
        definitions += [kinds.completed(declaration, tools) for declaration in tools.provider_tools]
        return without_none(
            model=prompt.model,
            input=with_added_tools(InputItems(prompt).build(), deferred, _function_tool),
            tools=definitions or None,
            tool_choice=_tool_choice(prompt),
            parallel_tool_calls=tools.parallel,
            text=_text_format(prompt.output),
            store=False,
            stream=prompt.stream or None,
        )


def _function_tool(tool: WireTool) -> JSON:
    # Without an explicit `strict`, the server makes optional parameters required.
    return {"type": "function", **tool.function(), "strict": tool.strict, **tool.extras}


def _tool_choice(prompt: Prompt) -> str | JSON | None:
    tools = prompt.tools
    if tools.choice == "any":
        return "required"
    if tools.choice == "named" and tools.chosen:
        return kinds.choice_of(tools.chosen, tools)
    return tools.choice


def _text_format(output: WireTool | None) -> JSON | None:
    if output is None:
        return None
    return {"format": {"type": "json_schema", **json_schema_format(output)}}
