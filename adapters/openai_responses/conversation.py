"""Builds the input items of a request. Many of them refer to each other, and are refused apart."""

from toolcall._internal.json import JSON, omit
from toolcall.messages.content import Block
from toolcall.messages.references import id_in, program_of
from toolcall.wire import Prompt

from ..facts.wires import responses_facts
from ..openai_chat.formats import joined_text
from .call_items import call_fields, kind_of_call
from .content import input_content
from .kinds import APPROVAL, KINDS_WITH_ID, namespace_of
from .reply import FOLLOWED_BY
from .result_items import APPROVAL_RESPONSE, ResultItems, declines_safety_check

_LAPSED = "This was approved in an earlier request, whose outcome is missing. It is not known whether the call ran."


class InputItems:
    """Builds the `input` of one request."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._items: list[JSON] = []
        self._seen_ids: set[str] = set()
        self._programs: set[str] = set()  # The `call_id` of each program whose item is sent.
        self._spent_approvals: set[str | None] = set()  # The ids of the requests whose answers have been sent before.

    def build(self) -> list[JSON]:
        """Return the items."""
        prompt = self._prompt
        if prompt.system:
            # As an item, since some models do not cache `instructions`.
            self._items.append({"role": "system", "content": joined_text(prompt.system)})
        for position, (role, blocks) in enumerate(prompt.turns):
            if role == "assistant":
                has_calls = any(block["type"] == "tool_call" for block in blocks)
                self._add_reply(blocks, prompt.turns[position + 1].blocks if has_calls else [])
            elif role != "tool":  # Results are added with their calls.
                self._items.append({"role": role, "content": input_content(blocks)})
        self._guard_approvals()
        return self._items

    def _add_reply(self, blocks: list[Block], results: list[Block]) -> None:
        """Add the items of an assistant's turn, and the results of its calls.

        An item's id may come only once in a request. Reasoning, and the ids of the items after it, are refused unless
        they all go back together.
        """
        item_ids = _item_ids(blocks)
        is_repeated = not self._seen_ids.isdisjoint(item_ids)
        self._seen_ids.update(item_ids)

        result_of = {result["id"]: result for result in results}
        blocks = [block if _fits_its_item(block, result_of) else self._as_function(block) for block in blocks]
        keeps_opaque_items = not is_repeated and self._is_intact(blocks)
        keeps_ids = keeps_opaque_items and any(block["type"] == "reasoning" for block in blocks)
        if keeps_opaque_items:
            self._programs.update(_call_ids_of("program", blocks))
        else:
            message = "The opaque items of a turn that is edited, repeated or unsigned are left out."
            self._prompt.notes.note("reasoning", message)

        calls = []
        for block in blocks:
            if block["type"] == "tool_call":
                call = self._without_lost_references(block, keeps_opaque_items)
                calls.append(call)
                self._items.append(self._call_item(call, keeps_ids))
            elif block["type"] not in ("reasoning", "native"):
                self._items.append(_message_item(block, keeps_ids))
            elif keeps_opaque_items:
                self._items.append(omit(block.get("native", {}), FOLLOWED_BY))
        self._items += ResultItems(self._prompt.notes).build(calls, results)
        spent = [result["call"] for result in results if result.get("is_spent") and "call" in result]
        self._spent_approvals.update(id_in(call["native"], "id") for call in spent)

    def _is_intact(self, blocks: list[Block]) -> bool:
        ended_from_earlier = _call_ids_of("program_output", blocks) - _call_ids_of("program", blocks)
        ends_lost_program = not ended_from_earlier <= self._programs
        return not ends_lost_program and _reasoning_is_intact(blocks, self._prompt)

    def _as_function(self, call: Block) -> Block:
        kind = kind_of_call(call)
        message = f"The {kind} {call['id']!r} and its result do not fit their own items, and are sent as a function's."
        self._prompt.notes.note("provider_tool", message, lossy=kind == APPROVAL)
        native = {key: value for key, value in call["native"].items() if key in ("namespace", "caller")}
        return {**call, "native": native}

    def _without_lost_references(self, call: Block, may_have_id: bool) -> Block:
        """Return a call in a form that needs none of the items that are left out."""
        if kind_of_call(call) in KINDS_WITH_ID and not may_have_id:
            call = self._as_function(call)
        program = program_of(call.get("native", {}))
        if program and program not in self._programs:
            return {**call, "native": omit(call["native"], "caller")}
        return call

    def _call_item(self, call: Block, with_id: bool) -> JSON:
        item = call_fields(call) or {}
        # A call that another provider made names no namespace, and would be refused without it.
        namespace = namespace_of(call["name"], self._prompt.tools)
        if namespace:
            item["namespace"] = namespace
        return item | _own_fields(call, with_id or kind_of_call(call) in KINDS_WITH_ID)

    def _guard_approvals(self) -> None:
        """Keep an approval from being used twice: the provider runs each approved call whose outcome it is not sent."""
        used = {id_in(item, "approval_request_id") for item in self._items if item.get("type") == "mcp_call"}
        for item in self._items:
            is_approval = item.get("type") == APPROVAL_RESPONSE and item.get("approve")
            if not is_approval or item["approval_request_id"] in used:
                continue
            if item["approval_request_id"] in self._spent_approvals:
                item.update(approve=False, reason=_LAPSED)
                self._prompt.notes.note("approval", "An earlier MCP approval whose outcome is missing is withdrawn.")
            else:
                self._prompt.has_effect = True


def _fits_its_item(block: Block, result_of: dict[str, Block]) -> bool:
    """Return whether a block is anything but a call that, or whose result, its own kind of item cannot hold."""
    if block["type"] != "tool_call" or kind_of_call(block) is None:
        return True
    if kind_of_call(block) == APPROVAL and not id_in(block["native"], "id"):
        return False
    return call_fields(block) is not None and not declines_safety_check(block, result_of[block["id"]])


def _call_ids_of(item_type: str, blocks: list[Block]) -> set[str]:
    natives = [block.get("native", {}) for block in blocks]
    call_ids = [id_in(native, "call_id") for native in natives if native.get("type") == item_type]
    return set(filter(None, call_ids))


def _item_ids(blocks: list[Block]) -> set[str]:
    item_ids = [id_in(block.get("native"), "id") for block in blocks]
    return set(filter(None, item_ids))


def _reasoning_is_intact(blocks: list[Block], prompt: Prompt) -> bool:
    """Return whether each reasoning item can be restored by the server, and still comes before the item it led to."""
    for position, block in enumerate(blocks):
        if block["type"] != "reasoning":
            continue
        item = block["native"]
        follower = blocks[position + 1].get("native", {})
        if not _can_be_restored(item, prompt) or item.get(FOLLOWED_BY) != id_in(follower, "id"):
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
    if not with_id or not id_in(fields, "id"):
        fields.pop("id", None)
    return fields


def _message_item(block: Block, with_id: bool) -> JSON:
    annotations = block.get("native", {}).get("annotations", [])
    text = {"type": "output_text", "text": block["text"], "annotations": annotations}
    item: JSON = {"type": "message", "role": "assistant", "content": [text]}
    own_fields = _own_fields(block, with_id)
    if "id" in own_fields:
        item["status"] = "completed"
    return item | own_fields
