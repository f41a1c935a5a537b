"""The keywords that a provider's model takes, as a type checker sees them. `init_chat_model` describes each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from typing_extensions import TypedDict

from ..tools import BaseTool
from ..tools.forms import ToolLike
from ..wire.reasoning import ReasoningLevel
from ..wire.text_calls import TextFormat
from .compat import LangChainSettings

ToolChoiceLike = str | bool | BaseTool | Mapping[str, Any] | None


class RequestSettings(TypedDict, total=False):
    """The settings of a request, apart from its tools. `None` removes one that was set before."""

    temperature: float | None
    top_p: float | None
    top_k: int | None
    max_tokens: int | None
    stop: str | Sequence[str] | None
    seed: int | None
    reasoning_effort: ReasoningLevel | None
    response_format: Any
    prompt_cache: Literal["5m", "1h"] | bool | None
    text_tool_calls: Literal["report", "run", "emulate", "off"] | None
    text_formats: Sequence[str | TextFormat] | None
    extra_body: Mapping[str, Any] | None
    extra_headers: Mapping[str, str] | None


class CallSettings(RequestSettings, total=False):
    """What `bind`, `invoke` and `stream` take."""

    tools: Iterable[ToolLike] | None
    tool_choice: ToolChoiceLike
    parallel_tool_calls: bool | None
    strict: bool | None


class ModelSettings(CallSettings, LangChainSettings, total=False):
    """The keywords of `init_chat_model`. Annotate a dict with it to have that checked before it is passed with `**`."""

    api_key: Any
    base_url: str | None
    timeout: float | None
    deadline: float | None
    max_retries: int
    transport: Literal["sdk", "http"]
    client: Any
    client_options: Mapping[str, Any] | None
    profile: Mapping[str, Any] | None
    learn_from_refusals: bool
