"""Facts about providers and models, kept as data that a user can override."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypedDict, cast

from .families import ModelFacts, facts_of
from .reasoning import LEVELS

# A pattern that matches no text.
NOTHING = "(?!)"


@dataclass(frozen=True)
class StrictRules:
    """What a provider's strict mode accepts. Other constraints move to the description, and are checked on the reply.

    Attributes:
        keywords: The constraints that it enforces, beside types, properties, `enum`, `anyOf` and `$ref`.
        formats: The values of `format` that it knows.
        all_required: Every property must be required, so an optional one is sent as nullable.
        one_required: Every object must have a required property.
        recursion: Whether a schema may refer to itself.
        whole_request: Strictness is one switch for all tools.
        budget: The most `tools`, `optional` and `union` parameters, `fields` and `depth` that a request may have.
    """

    keywords: frozenset[str] = frozenset()
    formats: frozenset[str] = frozenset()
    all_required: bool = False
    one_required: bool = False
    recursion: bool = False
    whole_request: bool = False
    budget: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True, eq=False)
class Profile:
    """What one model on one provider accepts. Override any of it with `init_chat_model(..., profile={...})`.

    Attributes:
        max_input_tokens: The size of the context, if known.
        max_tools: The most tools in a request, if there is a known limit.
        tool_name: The pattern that a tool's name must match; others get an alias.
        parameter_name: The same for the names of top-level parameters.
        call_id: The pattern that a call's id must match; others are rewritten.
        tool_choices: The forms of `tool_choice` that it obeys, of `any`, `none` and `named`.
        parallel_switch: Whether it obeys `parallel_tool_calls=False`.
        strict: Its strict mode for tools and answers, if it has one.
        strict_tools: Whether that mode is open to tools.
        tool_extras: The keys of a tool's `extras` that it knows.
        provider_tools: The pattern that the type of a provider-side tool must match.
        inline_refs: References must be written out.
        dropped_keywords: Schema keywords that it refuses.
        keyword_values: For a schema keyword that it takes only in part, the pattern that the value must match.
        structured_output: Whether it can be held to a JSON Schema for its answer.
        structured_output_with_tools: Whether it can be while tools are bound.
        strict_turns: Turns must alternate, starting and ending with the user's side.
        system_role: It takes system messages at all. Otherwise they are sent as user text.
        system_anywhere: A system message may come in mid-conversation.
        user_after_results: A user turn may directly follow tool results.
        history_needs_tools: A history with calls is refused unless tools are defined.
        media: The pattern that the MIME type of an attachment must match.
        media_urls: The same for an attachment given by URL.
        result_media: The same for an attachment inside a tool result; others move to a user turn.
        settings: Where each common setting goes in the request, as a dotted path. Others are dropped.
            An empty path means that the adapter places the setting itself.
        excluded_by: For a setting that is refused beside another, that other, which is the one that is kept.
        defaults: Settings to send when the caller gives none.
        reasoning_levels: The values of `reasoning_effort` that it takes. Any other level becomes the nearest of these.
            With none, the setting is dropped.
        reasons_by_default: The model reasons unless told not to.
        while_reasoning: Facts that replace these while the model reasons.
        wire: Facts that only one wire's adapter reads. `toolcall.adapters.facts.wires` lists the built-in wires'.
        kimi_call_id: The pattern of the further ids that are kept for a model with "kimi" in its name.
        text_tool_calls: The default for the setting of that name.
        template_opens_reasoning: The chat template writes `<think>`, so a reply's text is reasoning until `</think>`.
    """

    max_input_tokens: int | None = None
    max_tools: int | None = None
    tool_name: str = "[A-Za-z0-9_-]{1,64}"
    parameter_name: str = "(?s:.*)"
    call_id: str = "[A-Za-z0-9_-]{1,40}"
    tool_choices: Sequence[str] = ("any", "none", "named")
    parallel_switch: bool = True
    strict: StrictRules | None = None
    strict_tools: bool = True
    tool_extras: Sequence[str] = ()
    provider_tools: str = NOTHING
    inline_refs: bool = False
    dropped_keywords: tuple[str, ...] = ()
    structured_output: bool = False
    structured_output_with_tools: bool = True
    strict_turns: bool = True
    system_anywhere: bool = False
    user_after_results: bool = True
    history_needs_tools: bool = False
    media: str = "image/.*"
    media_urls: str = "image/.*"
    result_media: str = NOTHING
    settings: Mapping[str, str | None] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    reasons_by_default: bool = False
    while_reasoning: Mapping[str, Any] = field(default_factory=dict)
    wire: Mapping[str, Any] = field(default_factory=dict)
    reasoning_levels: Sequence[str] = LEVELS
    system_role: bool = True
    kimi_call_id: str = r"\S+:[0-9]+"
    keyword_values: Mapping[str, str] = field(default_factory=dict)
    excluded_by: Mapping[str, str | None] = field(default_factory=dict)
    text_tool_calls: str = "off"
    template_opens_reasoning: bool = False

    def but(self, facts: Mapping[str, Any]) -> "Profile":
        """Return this profile with some facts changed. A mapping is changed key by key."""
        known = {fact.name for fact in fields(self)}
        unknown = facts.keys() - known
        if unknown:
            raise ValueError(
                f"A profile has no fact {min(unknown)!r}. See help(toolcall.wire.Profile) for those it has."
            )
        changes = dict(facts)
        for name, value in facts.items():
            if isinstance(value, Mapping):
                changes[name] = {**getattr(self, name), **value}
        if not self.reasoning_levels and facts.get("settings", {}).get("reasoning_effort") is not None:
            # To say where the setting goes is to say that the model takes it.
            changes.setdefault("reasoning_levels", LEVELS)
        return replace(self, **changes)


class CommonFacts(TypedDict, total=False):
    """The keys of `Profile.wire` that are read for every wire.

    Attributes:
        file_ids: The pattern that the id of an uploaded file must match. By default, no file id is sent.
        cache_marks: The request can mark what to cache, so `prompt_cache` is obeyed.
        output_must_be_strict: The answer's schema is accepted only in strict mode.
        defers_tools: A tool that a search finds can be defined at that point of the conversation.
    """

    file_ids: str
    cache_marks: bool
    output_must_be_strict: bool
    defers_tools: bool


def common_facts(profile: Profile) -> CommonFacts:
    """Return `profile.wire`, typed as the facts that every wire has."""
    return cast(CommonFacts, profile.wire)


@dataclass(frozen=True)
class Provider:
    """A host that a model string's prefix names.

    Attributes:
        name: The prefix.
        adapter: Its wire's `Adapter` class, or `"module:Class"` to import it at first use.
        transport: Its `Transport` class in the same way; by default, JSON over the `openai` client.
        base_url: Where it is, if its SDK does not know.
        base_url_env: The variable that overrides `base_url`.
        sdk_path: What the vendor's own SDK adds to the URL in that variable.
        key_env: The variables that may hold its key.
        needs_key: Whether a call without a key is an error.
        facts: How it differs from its wire's `Profile`.
        models: Patterns to search for in a model's name, each with facts. Later matches win.
        vendor: For a host of several vendors' models, a pattern whose group is the vendor in a model's name.
        aliases: Other prefixes for it.
        bare_names: The pattern of the model names that find it without a prefix.
    """

    name: str
    adapter: Any
    transport: Any = "toolcall.adapters.transports.openai:OpenAITransport"
    base_url: str | None = None
    base_url_env: str | None = None
    key_env: Sequence[str] = ()
    needs_key: bool = True
    facts: Mapping[str, Any] = field(default_factory=dict)
    models: Sequence[ModelFacts] = ()
    vendor: str | None = None
    aliases: Sequence[str] = ()
    bare_names: str | None = None
    sdk_path: str = ""

    def profile(self, wire: Profile, model: str) -> Profile:
        """Return the facts about `model` on this provider, starting from those of the wire."""
        profile = wire.but(self.facts)
        for entry in self.models:
            facts = facts_of(model, entry)
            if facts:
                profile = profile.but(facts)
        return profile
