"""A request that is ready for an adapter, and the options that a caller may set on it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._internal.json import JSON, dumps
from ..messages import BaseMessage
from ..messages.content import Block
from ..tools.schema import Schema
from .adjustments import Adjustments
from .dialect import Translation, over_budget, translate
from .history import Turn
from .profile import Profile, common_facts
from .reasoning import nearest_level
from .wire_toolset import WireTool, WireToolset

# The options that `Profile.settings` places in the request body.
SETTINGS = ("temperature", "top_p", "top_k", "max_tokens", "stop", "seed", "reasoning_effort")
OPTIONS = {
    *SETTINGS,
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "strict",
    "response_format",
    "prompt_cache",
    "text_tool_calls",
    "text_formats",
    "extra_body",
    "extra_headers",
}
_CONNECTION_NAME = re.compile(
    r"api_?key|access_key|secret|password|credential|(api|auth|access|session|bearer|ad)_token"
    r"|_url$|api_base|endpoint|proxy|client|headers|timeout|max_retries|organization|region",
    re.IGNORECASE,
)


@dataclass
class Prompt:
    """A repaired request, which an adapter only has to put in its wire's format.

    Attributes:
        system: The text blocks of the system prompt.
        turns: The conversation, in an order that the provider accepts.
        tools: The tools and the choice among them.
        output: The name and schema that the answer must follow, if any.
        options: Everything that the caller set. The common settings are put in the body for you.
        notes: Where to record anything else that has to change.
        headers: Headers to add to the request.
        metadata: Entries for the reply's `response_metadata`.
        has_effect: The request makes the provider carry out an approved call, so a failure is not simply retried.
    """

    model: str
    profile: Profile
    messages: Sequence[BaseMessage]
    system: list[Block]
    turns: list[Turn]
    tools: WireToolset
    output: WireTool | None
    options: JSON
    stream: bool
    notes: Adjustments
    origin: str
    headers: dict[str, str] = field(default_factory=dict)
    metadata: JSON = field(default_factory=dict)
    has_effect: bool = False

    @property
    def reasoning_effort(self) -> str | None:
        """The level to send: the nearest to the one asked for that this model takes, if it takes any."""
        return effort_to_send(self.options.get("reasoning_effort"), self.profile)


def effort_to_send(asked: str | None, profile: Profile) -> str | None:
    """Return the level that stands for `asked` on this model, or `None` if the model takes none."""
    has_a_place = profile.settings.get("reasoning_effort") is not None
    if asked is None or not has_a_place or not profile.reasoning_levels:
        return None
    level = nearest_level(asked, profile.reasoning_levels)
    if level == "none" and asked != "none":
        return None  # The model can only be told not to reason, so it is left to its default.
    return level


def check_options(options: Mapping[str, Any]) -> None:
    """Raise `TypeError` for a setting that no wire knows, so that it is not dropped silently."""
    if OPTIONS.issuperset(options):
        return
    unknown = sorted(options.keys() - OPTIONS)
    for name in unknown:
        if is_about_connection(name):
            raise TypeError(
                f"Unknown setting {name!r}. Set the connection when you create the model: with api_key, base_url, "
                "timeout and max_retries, or with client_options for the SDK's other arguments."
            )
    name = unknown[0]
    raise TypeError(
        f"Unknown setting {name!r}. The common ones are {', '.join(SETTINGS)}; "
        f"pass a provider's own as extra_body={{{name!r}: ...}}."
    )


def is_about_connection(name: str) -> bool:
    """Return whether a setting's name is that of a credential or an address, which no request's body may hold."""
    return _CONNECTION_NAME.search(name) is not None


def fit_output(response_format: Any, profile: Profile, tools: WireToolset, notes: Adjustments) -> WireTool | None:
    """Return the answer's schema as the provider is to see it.

    If the provider cannot enforce the schema, add it to `tools.instructions` and return `None`.
    """
    if response_format is None:
        return None
    schema = response_format if isinstance(response_format, Schema) else Schema(response_format)
    translation = _translate_output(schema, profile, tools)
    for change in translation.changes:
        notes.note("schema", f"In the schema of the answer, {change}.")

    if not _can_enforce(translation, profile, tools):
        tools.instructions.append(f"Answer with only a JSON object that fits this schema: {dumps(translation.schema)}")
        notes.note("response_format", "This model cannot be held to the answer's schema, only told of it.", lossy=True)
        return None

    if translation.why_not_strict:
        message = f"The answer's schema is not strict, as {translation.why_not_strict}."
        notes.note("strict", message, lossy=bool(schema.strict))
    name = re.sub(r"[^A-Za-z0-9_]", "_", schema.title or "answer")
    description = schema.json.get("description", "")
    return WireTool(name[:64], description, translation.schema, translation.strict)


def _translate_output(schema: Schema, profile: Profile, tools: WireToolset) -> Translation:
    """Translate the answer's schema, strictly if it fits in the budget that the tools have left."""
    rules = None if schema.strict is False else profile.strict
    translation = translate(schema, profile, rules)
    if rules and translation.strict:
        limit = over_budget(rules, tools.spent + translation.cost)
        if limit:
            loose = translate(schema, profile, None)
            return replace(loose, why_not_strict=limit)
    return translation


def _can_enforce(translation: Translation, profile: Profile, tools: WireToolset) -> bool:
    if not profile.structured_output:
        return False
    if tools.functions and not profile.structured_output_with_tools:
        return False
    return translation.strict or not common_facts(profile).get("output_must_be_strict")
