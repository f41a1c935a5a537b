"""Builds a request for OpenAI Responses."""

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.messages.content import Block, as_url
from toolcall.wire import Adapter, Profile, Prompt, WireTool

from ..facts import openai
from ..facts.wires import ResponsesFacts, responses_facts
from ..openai_chat.formats import is_all_text, joined_text, json_schema_format, result_text
from .reply import FOLLOWED_BY
from .stream import ResponsesDecoder


class ResponsesAdapter(Adapter):
    """`POST /responses`."""

    wire = "openai-responses"
    path = "/responses"
    decoder = ResponsesDecoder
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

    def build(self, prompt: Prompt) -> JSON:
        """Return the request body."""
        tools = prompt.tools
        definitions = [_function_tool(tool) for tool in tools.functions]
        definitions += tools.provider_tools
        return without_none(
            model=prompt.model,
            input=_input_items(prompt),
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
    if tools.choice == "named":
        return {"type": "function", "name": tools.chosen}
    return tools.choice


def _text_format(output: WireTool | None) -> JSON | None:
    if output is None:
        return None
    return {"format": {"type": "json_schema", **json_schema_format(output)}}


def _input_items(prompt: Prompt) -> list[JSON]:
    items: list[JSON] = []
    if prompt.system:
        # As an item, since some models do not cache `instructions`.
        items.append({"role": "system", "content": joined_text(prompt.system)})
    seen_ids: set[str] = set()
    for role, blocks in prompt.turns:
        if role == "assistant":
            items += _assistant_items(blocks, prompt, seen_ids)
        elif role == "tool":
            items += [_result_item(result) for result in blocks]
        else:
            items.append({"role": role, "content": _content(blocks)})
    return items


def _assistant_items(blocks: list[Block], prompt: Prompt, seen_ids: set[str]) -> list[JSON]:
    """Return the items of one turn, and add their ids to `seen_ids`.

    An item's id may come only once in a request. Reasoning, and the ids of the items after it, are refused unless they
    all go back together.
    """
    item_ids = _item_ids(blocks)
    is_repeated = not seen_ids.isdisjoint(item_ids)
    seen_ids.update(item_ids)

    keeps_opaque_items = not is_repeated and _reasoning_is_intact(blocks, prompt)
    keeps_ids = keeps_opaque_items and any(block["type"] == "reasoning" for block in blocks)
    if not keeps_opaque_items:
        prompt.notes.note("reasoning", "The opaque items of a turn that is edited, repeated or unsigned are left out.")

    items = []
    for block in blocks:
        if block["type"] == "tool_call":
            items.append(_call_item(block, keeps_ids))
        elif block["type"] not in ("reasoning", "native"):
            items.append(_message_item(block, keeps_ids))
        elif keeps_opaque_items:
            items.append(omit(block.get("native", {}), FOLLOWED_BY))
    return items


def _item_ids(blocks: list[Block]) -> list[str]:
    natives = [block["native"] for block in blocks if "native" in block]
    return [native["id"] for native in natives if native.get("id")]


def _reasoning_is_intact(blocks: list[Block], prompt: Prompt) -> bool:
    """Return whether each reasoning item can be restored by the server, and still comes before the item it led to."""
    for position, block in enumerate(blocks):
        if block["type"] != "reasoning":
            continue
        item = block["native"]
        follower = blocks[position + 1].get("native", {})
        if not _can_be_restored(item, prompt) or item.get(FOLLOWED_BY) != follower.get("id"):
            return False
    return True


def _can_be_restored(reasoning: JSON, prompt: Prompt) -> bool:
    extra_body = prompt.options.get("extra_body") or {}
    if extra_body.get("store") or reasoning.get("encrypted_content"):
        return True
    takes_plain_text = not responses_facts(prompt.profile)["encrypts"]
    return takes_plain_text and bool(reasoning.get("content"))


def _own_fields(block: Block, with_id: bool) -> JSON:
    """Return the provider's own fields that go at the top level of a call's or a message's item."""
    fields = omit(block.get("native", {}), "annotations")
    if not with_id:
        fields.pop("id", None)
    return fields


def _call_item(block: Block, with_id: bool) -> JSON:
    return {
        "type": "function_call",
        "call_id": block["id"],
        "name": block["name"],
        "arguments": dumps(block["args"]),
        **_own_fields(block, with_id),
    }


def _message_item(block: Block, with_id: bool) -> JSON:
    annotations = block.get("native", {}).get("annotations", [])
    text = {"type": "output_text", "text": block["text"], "annotations": annotations}
    item: JSON = {"type": "message", "role": "assistant", "content": [text]}
    own_fields = _own_fields(block, with_id)
    if "id" in own_fields:
        item["status"] = "completed"
    return item | own_fields


def _result_item(result: Block) -> JSON:
    output = result_text(result) if result["is_error"] else _content(result["content"])
    return {"type": "function_call_output", "call_id": result["id"], "output": output}


def _content(blocks: list[Block]) -> str | list[JSON]:
    if is_all_text(blocks):
        return joined_text(blocks)
    return [_content_part(block) for block in blocks]


def _content_part(block: Block) -> JSON:
    if block["type"] == "text":
        return {"type": "input_text", "text": block["text"]}
    if block["mime_type"].startswith("image/"):
        return _image_part(block)
    if "base64" in block:
        return {"type": "input_file", "filename": block.get("filename", "file.pdf"), "file_data": as_url(block)}
    if "file_id" in block:
        return {"type": "input_file", "file_id": block["file_id"]}
    return {"type": "input_file", "file_url": block["url"]}


def _image_part(block: Block) -> JSON:
    detail = block.get("detail", "auto")
    if "file_id" in block:
        return {"type": "input_image", "file_id": block["file_id"], "detail": detail}
    return {"type": "input_image", "image_url": as_url(block), "detail": detail}
