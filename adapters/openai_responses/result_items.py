"""Builds the items that answer a turn's calls, each in the kind that its call needs."""

from toolcall._internal.json import JSON, without_none
from toolcall.messages.content import Block, text_block
from toolcall.wire.adjustments import Adjustments
from toolcall.wire.approvals import approves
from toolcall.wire.result_forms import find_json, is_shell_output

from ..openai_chat.formats import result_text
from .call_items import kind_of_call
from .content import image_source, input_content, is_image
from .kinds import APPROVAL, COMPUTER, LOCAL_SHELL, PATCH, SAFETY_CHECKS, SHELL

APPROVAL_RESPONSE = "mcp_approval_response"

ACKNOWLEDGED = "acknowledged_safety_checks"
# One black pixel. A computer's result must have an image, even when the call failed.
_NO_SCREENSHOT = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


class ResultItems:
    """Builds the results of one turn. What an item has no place for follows them in a user message."""

    def __init__(self, notes: Adjustments) -> None:
        self._notes = notes
        self._overflow: list[Block] = []

    def build(self, calls: list[Block], results: list[Block]) -> list[JSON]:
        """Return the items for `results`, which answer `calls` in order."""
        items = [self._item(call, result) for call, result in zip(calls, results, strict=True)]
        if self._overflow:
            items.append({"role": "user", "content": input_content(self._overflow)})
        return items

    def _item(self, call: Block, result: Block) -> JSON:
        kind = kind_of_call(call) or "function_call"
        if kind == APPROVAL:
            return _approval_response(call, self._text(result))
        item: JSON = {"type": f"{kind}_output", "call_id": result["id"]}
        if kind == SHELL:
            item["output"] = _shell_output(self._text(result), result["is_error"])
            item |= without_none(max_output_length=call["args"].get("max_output_length"))
        elif kind == LOCAL_SHELL:
            # OpenAI's guide names the call in `call_id`, and its SDK in `id`.
            item |= {"id": result["id"], "output": self._text(result)}
        elif kind == PATCH:
            item |= {"status": "failed" if result["is_error"] else "completed", "output": self._text(result)}
        elif kind == COMPUTER:
            item["output"] = self._screenshot(result)
            item |= self._acknowledgement(call, result)
        else:
            item["output"] = result_text(result) if result["is_error"] else input_content(result["content"])
        return item | without_none(caller=call.get("native", {}).get("caller"))

    def _text(self, result: Block) -> str:
        """Return a result's text, for an item that holds nothing else."""
        texts = [block for block in result["content"] if block["type"] == "text"]
        self._send_later(result, [block for block in result["content"] if block["type"] != "text"])
        return result_text({**result, "content": texts})

    def _screenshot(self, result: Block) -> JSON:
        """Return a result's last image, which is all that its item holds."""
        images = [block for block in result["content"] if is_image(block)]
        if images:
            rest = [block for block in result["content"] if block is not images[-1]]
            source = image_source(images[-1])
        else:
            rest = [text_block("No screenshot was taken: the blank image is not the screen.")]
            rest.append(text_block(self._text(result)))
            source = {"image_url": _NO_SCREENSHOT}
        self._send_later(result, rest)
        return {"type": "computer_screenshot", **source}

    def _acknowledgement(self, call: Block, result: Block) -> JSON:
        acknowledged = _acknowledged_checks(call, result)
        if acknowledged != _pending_checks(call):
            advice = f'A tool does that with the artifact {{"{ACKNOWLEDGED}": [...]}}.'
            message = f"The provider may refuse a result that does not acknowledge its call's safety checks. {advice}"
            self._notes.note("safety_check", message, lossy=True)
        return {ACKNOWLEDGED: acknowledged} if acknowledged else {}

    def _send_later(self, result: Block, blocks: list[Block]) -> None:
        if blocks:
            self._notes.note("media", f"Part of the result of {result['name']} is sent in a user turn after it.")
            label = text_block(f"[From the result of call {result['id']} to {result['name']}, not from the user]")
            self._overflow += [label, *blocks]


def declines_safety_check(call: Block, result: Block) -> bool:
    """Return whether a call that the provider warned about was not carried out. Its own item cannot say that."""
    has_screenshot = any(is_image(block) for block in result["content"])
    return not has_screenshot and _acknowledged_checks(call, result) != _pending_checks(call)


def _pending_checks(call: Block) -> list[JSON]:
    return call.get("native", {}).get(SAFETY_CHECKS) or []


def _acknowledged_checks(call: Block, result: Block) -> list[JSON]:
    """Return those of a call's checks that the artifact of its successful result lists."""
    artifact = result.get("artifact")
    if result["is_error"] or not isinstance(artifact, dict) or not isinstance(artifact.get(ACKNOWLEDGED), list):
        return []
    ids = [check.get("id") for check in artifact[ACKNOWLEDGED] if isinstance(check, dict)]
    return [check for check in _pending_checks(call) if check.get("id") in ids]


def _approval_response(call: Block, answer: str) -> JSON:
    response = {"type": APPROVAL_RESPONSE, "approval_request_id": call["native"]["id"]}
    if approves(answer, call["args"]):
        return {**response, "approve": True}
    return {**response, "approve": False, "reason": answer}


def _shell_output(text: str, failed: bool) -> list[JSON]:
    """Return an entry for each command if the tool wrote them in the provider's form, or else one for all."""
    if failed:
        return [{"stdout": "", "stderr": text, "outcome": {"type": "exit", "exit_code": 1}}]
    found = find_json(text, is_shell_output)
    if found is None:
        return [{"stdout": text, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    entries: list[JSON] = found.value
    entries[0]["stdout"] = found.before + entries[0]["stdout"]
    entries[-1]["stdout"] += found.after
    return entries
