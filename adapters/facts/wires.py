"""The keys of `Profile.wire` that each built-in wire reads.

`Profile.wire` is a plain dict, so that users and other packages can override it key by key. Write it as one of these
types, and read it through the function beside the type. That fills in the defaults, so a reader can use `facts[key]`,
which a type checker verifies. The keys that every wire has are in `toolcall.wire.profile.CommonFacts`.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, cast

from toolcall.wire import Profile
from toolcall.wire.profile import CommonFacts


class ChatFacts(CommonFacts, total=False):
    """The facts of Chat Completions, which Mistral and Cohere share.

    Attributes:
        stream_options: A stream reports its usage only if `stream_options` asks for it.
        responses_only: The model is not served on this wire at all.
        no_tools: The model refuses tools on this wire.
        no_tools_with_effort: It refuses them only if a level of reasoning is asked for.
        thinking_switch: Reasoning is turned on and off by `thinking.type`, `alone` or `beside_effort` for the level.
        reasoning_required: The field that every turn with calls must have, even if it has no reasoning.
        custom_tools: The host takes OpenAI's custom tools, whose input is free text.
        body: Fields to add to every request.
    """

    stream_options: bool
    responses_only: bool
    no_tools: bool
    no_tools_with_effort: bool
    thinking_switch: Literal["alone", "beside_effort"] | None
    reasoning_required: str | None
    custom_tools: bool
    body: Mapping[str, Any]


_CHAT_DEFAULTS = ChatFacts(
    cache_marks=False,
    stream_options=False,
    responses_only=False,
    no_tools=False,
    no_tools_with_effort=False,
    thinking_switch=None,
    reasoning_required=None,
    custom_tools=False,
    body=MappingProxyType({}),
)


def chat_facts(profile: Profile) -> ChatFacts:
    """Return a model's facts for Chat Completions."""
    return cast(ChatFacts, {**_CHAT_DEFAULTS, **profile.wire})


class ResponsesFacts(CommonFacts, total=False):
    """The facts of OpenAI Responses.

    Attributes:
        encrypts: Reasoning is accepted back only in its encrypted form. Other hosts take it back as plain text.
    """

    encrypts: bool


def responses_facts(profile: Profile) -> ResponsesFacts:
    """Return a model's facts for OpenAI Responses."""
    defaults = ResponsesFacts(encrypts=False)
    return cast(ResponsesFacts, {**defaults, **profile.wire})


class AnthropicFacts(CommonFacts, total=False):
    """The facts of Anthropic Messages.

    Attributes:
        thinking_budget: Thinking is given a number of tokens. Otherwise it is adaptive, and is given an effort.
        thinking_off: The type of `thinking` that turns it off.
        binds: Thinking is tied to the prompt before it, and is refused if that prompt has changed.
    """

    thinking_budget: bool
    thinking_off: Literal["disabled", "between_tools"]
    binds: bool


def anthropic_facts(profile: Profile) -> AnthropicFacts:
    """Return a model's facts for Anthropic Messages. Claude has them on Bedrock too."""
    defaults = AnthropicFacts(thinking_budget=False, thinking_off="disabled", binds=False)
    return cast(AnthropicFacts, {**defaults, **profile.wire})


class GeminiFacts(CommonFacts, total=False):
    """The facts of Gemini's `generateContent`.

    Attributes:
        signatures: The first call of each turn must have a thought signature.
        thinking_budget: Thinking is given a number of tokens. Otherwise it is given a level.
        mixes_tools: Provider-side tools may be bound beside functions.
        server_calls_switch: They may only if the request sets `includeServerSideToolInvocations`.
        stream_arguments: A call's arguments can be streamed in pieces.
        first_actions: Computer use has its first set of actions, such as `click_at`.
    """

    signatures: bool
    thinking_budget: bool
    mixes_tools: bool
    server_calls_switch: bool
    stream_arguments: bool
    first_actions: bool


def gemini_facts(profile: Profile) -> GeminiFacts:
    """Return a model's facts for Gemini."""
    defaults = GeminiFacts(
        signatures=False,
        thinking_budget=False,
        mixes_tools=True,
        server_calls_switch=False,
        stream_arguments=False,
        first_actions=False,
    )
    return cast(GeminiFacts, {**defaults, **profile.wire})


class BedrockFacts(CommonFacts, total=False):
    """The facts of Bedrock Converse.

    Attributes:
        claude: The model takes Anthropic's fields for thinking.
        result_status: A tool result can be marked as an error. Otherwise its text has to say so.
        documents_beside_results: A turn with tool results may also hold a document outside them.
    """

    claude: bool
    result_status: bool
    documents_beside_results: bool


def bedrock_facts(profile: Profile) -> BedrockFacts:
    """Return a model's facts for Bedrock Converse."""
    defaults = BedrockFacts(cache_marks=False, claude=False, result_status=True, documents_beside_results=True)
    return cast(BedrockFacts, {**defaults, **profile.wire})


WireFacts = ChatFacts | ResponsesFacts | AnthropicFacts | GeminiFacts | BedrockFacts
