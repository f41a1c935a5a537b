"""The pieces of a request that other wires build as Chat Completions does."""

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.messages.content import Block, as_url
from toolcall.wire import WireTool
from toolcall.wire.history_format import media_block


def joined_text(blocks: list[Block]) -> str:
    """Return the text of separate blocks, for a wire that takes one string."""
    if len(blocks) == 1:  # Nearly every message of a history, each time that it is sent.
        return str(blocks[0]["text"])
    return "\n\n".join([block["text"] for block in blocks])


def is_all_text(blocks: list[Block]) -> bool:
    """Return whether `blocks` hold no attachment."""
    if len(blocks) == 1:
        return bool(blocks[0]["type"] == "text")
    return all(block["type"] == "text" for block in blocks)


def chat_call(block: Block) -> JSON:
    """Return a call in the form that Chat Completions, Mistral and Cohere share."""
    function = {"name": block["name"], "arguments": dumps(block["args"])}
    call = {"id": block["id"], "type": "function", "function": function}
    if "native" in block:
        call |= omit(block["native"], "type")
    return call


def result_text(result: Block) -> str:
    """Return a tool result as text, for a wire that has no flag for errors."""
    text = joined_text(result["content"])
    if result["is_error"] and not text.startswith("Error"):
        return f"Error: {text}"
    return text


def json_schema_format(output: WireTool) -> JSON:
    """Return the name, schema and strictness of an answer."""
    return {**output.function("schema"), "strict": output.strict}


def thinking_chunk(block: Block) -> JSON:
    """Return reasoning that came inside `content`, as Mistral sends it."""
    thought = [{"type": "text", "text": block["reasoning"]}]
    return {"type": "thinking", "thinking": thought, **omit(block["native"], "field")}


def reasoning_fields(block: Block) -> JSON:
    """Return the fields that put reasoning back where the host had it in its message."""
    native = block["native"]
    fields = omit(native, "field")
    text_field = native.get("field")
    if text_field:
        fields[text_field] = block["reasoning"]
    return fields


def chat_attachment(block: Block) -> JSON:
    """Return the content part for an image, a sound or a file."""
    if "file_id" in block:
        return {"type": "file", "file": {"file_id": block["file_id"]}}
    kind, _, subtype = block["mime_type"].partition("/")
    if kind == "image":
        image = without_none(url=as_url(block), detail=block.get("detail"))
        return {"type": "image_url", "image_url": image}
    if kind == "audio":
        audio_format = "wav" if "wav" in subtype else "mp3"
        return {"type": "input_audio", "input_audio": {"data": block["base64"], "format": audio_format}}
    file = {"filename": block.get("filename", "file.pdf"), "file_data": as_url(block)}
    return {"type": "file", "file": file}


def file_block(file: JSON) -> Block | None:
    """Return the media block for the fields of a file, on either of OpenAI's wires, or `None` if they name none."""
    data = file.get("file_data")
    is_bare_base64 = isinstance(data, str) and ":" not in data
    source = {"base64": data} if is_bare_base64 else {"url": data or file.get("file_url")}
    return media_block({"type": "file", **source, "file_id": file.get("file_id"), "filename": file.get("filename")})
