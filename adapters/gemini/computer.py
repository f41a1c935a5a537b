"""Gemini's computer use. Its actions are function calls, with two more fields in their results.

One is the page's address. The other acknowledges a `safety_decision`, with which Gemini asks that a person confirm an
action. Only the tool that ran the action can do that, in its result's artifact.
"""

from toolcall._internal.json import JSON, omit
from toolcall.messages.arguments import parse_arguments
from toolcall.messages.content import Block
from toolcall.tools.actions import GEMINI_FIRST_ACTIONS, actions_of, environment_of, gemini_computer, not_excluded
from toolcall.wire import ClientTool, Profile, Prompt, Reply
from toolcall.wire.client_tools import takes
from toolcall.wire.result_forms import page_address
from toolcall.wire.wire_toolset import WireToolset

from ..facts.wires import gemini_facts

DECISION = "safety_decision"
ACKNOWLEDGEMENT = "safety_acknowledgement"
_ENVIRONMENTS_WITHOUT_PAGES = ("ENVIRONMENT_DESKTOP", "ENVIRONMENT_MOBILE")


def read_declaration(declaration: JSON, profile: Profile) -> ClientTool | None:
    """Describe a declaration, if it is that of computer use and this model can take it."""
    settings = gemini_computer(declaration)
    facts = gemini_facts(profile)
    if settings is None or not facts["mixes_tools"]:
        return None
    names = actions_of(declaration)
    if facts["first_actions"]:
        names = not_excluded(GEMINI_FIRST_ACTIONS, settings)
    return ClientTool(declaration, names, can_be_named=False, hints=("intent",), in_order=True)


def heed_safety_decisions(reply: Reply) -> None:
    """Refuse each call with a decision that its tool would not get. Any function's call may have one."""
    if isinstance(reply.toolset, WireToolset) and _settings(reply.toolset) is None:
        return
    for call in reply.calls:
        if DECISION not in call.text or not _object_in(call.text).get(DECISION):
            continue
        # Without native data, the call's result would come to the builder without its artifact.
        call.native = call.native or {}
        name = reply.toolset.own_names.get(call.name, call.name)
        tool = reply.toolset.tools.get(name)
        if tool is not None and not takes(tool, DECISION):
            reply.refuse(call, "not_allowed", f"This call did not run, as {name} would ignore its {DECISION}.")


def complete_results(contents: list[JSON], prompt: Prompt) -> None:
    """Add what computer use needs to `contents`, which has an entry for each of the prompt's turns."""
    settings = _settings(prompt.tools)
    if settings is None:
        return
    last_address = None if environment_of(settings) in _ENVIRONMENTS_WITHOUT_PAGES else "about:blank"
    for position, turn in enumerate(prompt.turns):
        if turn.role != "tool":
            continue
        calls = [part["functionCall"] for part in contents[position - 1]["parts"] if "functionCall" in part]
        responses = [part["functionResponse"]["response"] for part in contents[position]["parts"]]
        for call, response, result in zip(calls, responses, turn.blocks, strict=True):
            _answer_decision(call, response, result, prompt)
            if result["name"] not in prompt.tools.declared:
                continue
            address = _address_in(result)
            if address is None and last_address is not None:
                prompt.notes.note("content", "A result that names no page is sent with the last known address.")
            last_address = address or last_address
            if last_address is not None:
                response["url"] = last_address


def _settings(tools: WireToolset) -> JSON | None:
    """Return the settings of computer use, if it is bound."""
    for declaration in tools.provider_tools:
        settings = gemini_computer(declaration)
        if settings is not None:
            return settings
    return None


def _answer_decision(call: JSON, response: JSON, result: Block, prompt: Prompt) -> None:
    if not call["args"].get(DECISION):
        return
    is_from_this_provider = "call" in result
    if result["is_error"] or not is_from_this_provider:
        # Gemini has no way to be told "declined", and refuses a request in which a decision is left unacknowledged.
        call["args"] = omit(call["args"], DECISION)
        prompt.notes.note("provider_tool", f"A call that failed or was made elsewhere is sent without its {DECISION}.")
    elif is_acknowledged(result["artifact"]):
        response[ACKNOWLEDGEMENT] = "true"
    else:
        advice = f'A tool does that with the artifact {{"{ACKNOWLEDGEMENT}": True}}.'
        message = f"The provider may refuse a result that does not acknowledge its call's {DECISION}. {advice}"
        prompt.notes.note("provider_tool", message, lossy=True)


def is_acknowledged(artifact: object) -> bool:
    """Return whether a result's artifact acknowledges its call's decision."""
    return isinstance(artifact, dict) and artifact.get(ACKNOWLEDGEMENT) in (True, "true")


def _address_in(result: Block) -> str | None:
    """Return the first address that a text block gives as the page's."""
    for block in result["content"]:
        address = page_address(block["text"]) if block["type"] == "text" else None
        if address is not None:
            return address
    return None


def _object_in(text: str) -> JSON:
    try:
        return parse_arguments(text)
    except ValueError:
        return {}
