"""What a wire must supply, and the steps that are the same for all of them."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .._internal.json import JSON, dumps, loads, merged
from ..errors import ProviderError
from ..messages import AIMessage, BaseMessage, convert_to_messages
from ..messages.content import Block, text_block
from ..messages.convert import MessagesLike
from ..tools.forms import ToolLike, as_tools
from ..tools.schema import Schema
from .adjustments import Adjustments
from .dialect import over_budget, translate
from .failures import failure
from .history import History, Turn
from .profile import Profile, Provider
from .reply import Reply
from .sse import DONE, looks_like_events, split_events
from .toolset import Toolset, WireTool, WireToolset

SETTINGS = ("temperature", "top_p", "top_k", "max_tokens", "stop", "seed", "reasoning_effort")
OPTIONS = {*SETTINGS, "tools", "tool_choice", "parallel_tool_calls", "strict", "response_format", "prompt_cache"}
OPTIONS |= {"extra_body", "extra_headers"}


@dataclass
class Prompt:
    """A request after repair, which an adapter only has to spell.

    Attributes:
        system: The text blocks of the system prompt.
        turns: The conversation, in an order that the provider takes.
        tools: The tools and the choice among them.
        output: The name and schema that the answer must follow, if any.
        options: Everything that the caller set. The common settings are put in the body for you.
        notes: Where to record anything else that has to change.
        headers: Headers to add to the request.
        metadata: Entries for the reply's `response_metadata`.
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

    @property
    def reasoning_effort(self) -> str | None:
        """The effort that was asked for, if this model takes one."""
        return None if self.profile.settings.get("reasoning_effort") is None else self.options.get("reasoning_effort")


class Decoder(ABC):
    """Reads one reply of a wire into `self.reply`. It raises `failure(...)` for a failure in the wire's own form."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply

    @abstractmethod
    def whole(self, body: JSON) -> None:
        """Read a reply that was not streamed."""

    @abstractmethod
    def event(self, event: JSON) -> None:
        """Read one event of a stream, and set `self.reply.ended` at the wire's end marker."""

    def done(self) -> None:  # noqa: B027
        """Take note of `data: [DONE]`."""

    def close(self) -> None:  # noqa: B027
        """Finish anything left open, before the reply is settled."""

    def read_whole(self, body: Any) -> None:
        """`whole`, with the checks that every wire needs."""
        if not isinstance(body, dict):
            raise ProviderError(f"The reply is not the provider's JSON. Is base_url right? It began: {body!r:.200}")
        if body.get("error"):
            raise failure(body)
        with _readable(body):
            self.whole(body)
        self.reply.ended = True

    def read_events(self, events: Iterable[Any]) -> None:
        """`event` for each, with the checks that every wire needs."""
        with _readable("an event"):
            for event in events:
                if type(event) is dict:
                    if event.get("error"):
                        raise failure(event)
                    self.event(event)
                elif event == DONE:
                    self.done()

    def message(self) -> AIMessage:
        """The settled message. Raises `incomplete_stream` if the end marker never came."""
        if not self.reply.ended:
            raise ProviderError("The stream ended before the reply was finished.", "incomplete_stream")
        with _readable("its end"):
            self.close()
        return self.reply.settle()


class Adapter(ABC):
    """One wire: a request builder and a decoder, neither of which does I/O.

    Attributes:
        wire: The wire's name.
        path: What is appended to the base URL.
        profile: The facts that hold for the wire unless a provider says otherwise.
        decoder: The `Decoder` class.
    """

    wire: ClassVar[str]
    path: ClassVar[str]
    profile: ClassVar[Profile]
    decoder: ClassVar[type[Decoder]]

    def __init__(self, provider: Provider) -> None:
        self.provider = provider

    @abstractmethod
    def build(self, prompt: Prompt) -> JSON:
        """Spell `prompt` as the wire's request body."""

    def reasoning_is_on(self, options: JSON, profile: Profile) -> bool:
        """Whether the model will reason, which decides if `profile.while_reasoning` applies."""
        effort = options.get("reasoning_effort")
        return profile.reasons_by_default if effort is None else bool(effort != "none")

    def mend(self, prompt: Prompt, error: ProviderError) -> bool:
        """Change `prompt` so that the provider will take what it refused with `error`. True if it was changed."""
        return False

    def build_request(
        self,
        model: str,
        messages: MessagesLike,
        tools: Iterable[ToolLike] = (),
        *,
        stream: bool = False,
        **options: Any,
    ) -> JSON:
        """The request body for `messages`. The options are those of `bind_tools` and `init_chat_model`."""
        profile = self.provider.profile(self.profile, model).but(options.pop("profile", None) or {})
        options["tools"] = as_tools(tools or ())
        prompt = self.prepare(model, profile, convert_to_messages(messages), options, stream)
        body = self.body(prompt)
        prompt.notes.warn(f"{self.provider.name}:{model}", {})
        return loads(dumps(body).encode())  # type: ignore[no-any-return]  # A copy: the caller may edit it.

    def parse(self, reply: Any, tools: Iterable[ToolLike] = (), **options: Any) -> AIMessage:
        """Read a whole reply: a dict, JSON text, or the SDK's own object.

        Pass the `tools` and options that the request was built with to have the calls checked and aliases undone.
        """
        decoder = self._standalone(tools, options)
        decoder.reply.source = body = _plain(reply)
        decoder.read_whole(body)
        return decoder.message()

    def parse_stream(
        self, events: Iterable[Any] | str | bytes, tools: Iterable[ToolLike] = (), **options: Any
    ) -> AIMessage:
        """Read a whole stream: dicts, the SDK's own events, or the saved text of the events. Otherwise as `parse`."""
        decoder = self._standalone(tools, options)
        if isinstance(events, str | bytes):
            events = split_events(events.encode() if isinstance(events, str) else events)
        decoder.reply.source = events = [_plain(event) for event in events]
        decoder.read_events(events)
        return decoder.message()

    def prepare(
        self, model: str, profile: Profile, messages: Sequence[BaseMessage], options: JSON, stream: bool, host: str = ""
    ) -> Prompt:
        """Repair a conversation and fit its tools to `profile`."""
        check_options(options)
        if profile.while_reasoning and self.reasoning_is_on(options, profile):
            profile = profile.but(profile.while_reasoning)
        notes, origin = Adjustments(), self.origin(model, host)
        tools = WireToolset(options, profile, notes)
        history = History(profile, tools, (origin, self.provider.name if not host else origin), notes)
        history.read(messages)
        if profile.history_needs_tools and not tools.functions:
            tools.stand_in_for({b["name"]: None for turn in history.turns if turn.role == "tool" for b in turn.blocks})
        output = _output(options.get("response_format"), profile, tools, notes)
        if options.get("prompt_cache") and not profile.wire.get("cache_marks"):
            notes.note("setting", "This model takes no cache marks, so prompt_cache is left out.")
        system = [*history.system, *map(text_block, tools.instructions)]
        return Prompt(model, profile, messages, system, history.turns, tools, output, options, stream, notes, origin)

    def body(self, prompt: Prompt) -> JSON:
        """`build`, with the common settings and `extra_body` put in."""
        body = self.build(prompt)
        settings: JSON = {}
        for name in SETTINGS:
            value: Any = prompt.options.get(name)
            if value is None and (value := prompt.profile.defaults.get(name)) is None:
                continue
            path = prompt.profile.settings.get(name)
            if path is None:
                prompt.notes.note("setting", f"This model does not take {name}, so it is left out.", lossy=True)
            elif path:  # An empty path: the adapter spells this one itself.
                value = [value] if name == "stop" and isinstance(value, str) else value
                for key in reversed(path.split(".")):
                    value = {key: value}
                settings = merged(settings, dict(value))
        return merged(merged(settings, body), dict(prompt.options.get("extra_body") or ()))

    def origin(self, model: str, host: str = "") -> str:
        """The mark on opaque data from `model`. Data goes back only where the mark is the same."""
        vendor = self.provider.vendor and re.search(self.provider.vendor, model)
        return self.provider.name + (f"/{vendor[1]}" if vendor else "") + (f"@{host}" if host else "")

    def start(self, prompt: Prompt, taken: Container[str]) -> Decoder:
        """A decoder for the reply to `prompt`, whose calls will avoid the ids in `taken`."""
        reply = Reply(prompt.tools, prompt.origin, taken, seed=str(len(prompt.messages)))
        reply.metadata = {"provider": self.provider.name, "origin": prompt.origin, "model_name": prompt.model}
        reply.metadata |= {**prompt.metadata, "adjustments": list(prompt.notes.values())}
        return self.decoder(reply)

    def _standalone(self, tools: Iterable[ToolLike], options: JSON) -> Decoder:
        model = options.pop("model", "")
        options["tools"] = as_tools(tools or ())
        profile = self.provider.profile(self.profile, model).but(options.pop("profile", None) or {})
        toolset = WireToolset(options, profile, Adjustments()) if options["tools"] else Toolset()
        reply = Reply(toolset, self.origin(model))
        reply.metadata = {"provider": self.provider.name, "origin": self.origin(model)}
        return self.decoder(reply)

    def parse_saved(self, data: bytes, tools: Iterable[ToolLike] = ()) -> AIMessage:
        """Read a saved response, whichever of a JSON reply, a JSON list of events or an event stream it is."""
        if looks_like_events(data):
            return self.parse_stream(data, tools)
        body = _plain(data)
        return self.parse_stream(body, tools) if isinstance(body, list) else self.parse(body, tools)


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse a setting that no wire knows, rather than drop it."""
    if not OPTIONS.issuperset(options):
        name = min(options.keys() - OPTIONS)
        raise TypeError(
            f"Unknown setting {name!r}. The common ones are {', '.join(SETTINGS)}; "
            f"pass a provider's own as extra_body={{{name!r}: ...}}."
        )


def _output(wanted: Any, profile: Profile, tools: WireToolset, notes: Adjustments) -> WireTool | None:
    if wanted is None:
        return None
    schema = wanted if isinstance(wanted, Schema) else Schema(wanted)
    strict = profile.strict if schema.strict is not False else None
    translation = translate(schema, profile, strict)
    if strict and translation.strict and (limit := over_budget(strict, tools.spent + translation.cost)):
        translation = replace(translate(schema, profile, None), why_not_strict=limit)
    for change in translation.changes:
        notes.note("schema", f"In the schema of the answer, {change}.")
    native = profile.structured_output and (profile.structured_output_with_tools or not tools.functions)
    if not native or (profile.wire.get("output_must_be_strict") and not translation.strict):
        tools.instructions.append(f"Answer with only a JSON object that fits this schema: {dumps(translation.schema)}")
        notes.note("response_format", "This model cannot be held to the answer's schema, only told of it.", lossy=True)
        return None
    if translation.why_not_strict:
        why = f"The answer's schema is not strict, as {translation.why_not_strict}."
        notes.note("strict", why, lossy=bool(schema.strict))
    name = re.sub(r"[^A-Za-z0-9_]", "_", schema.title or "answer")[:64]
    return WireTool(name, schema.json.get("description", ""), translation.schema, translation.strict)


def _plain(value: Any) -> Any:
    """JSON values for whatever an SDK gave."""
    if isinstance(value, str | bytes):
        try:
            return loads((value.encode() if isinstance(value, str) else value).removeprefix(b"\xef\xbb\xbf"))
        except ValueError:
            return value
    if isinstance(value, BaseModel):
        if type(value).model_fields.keys() == {"data"}:  # mistralai wraps each event.
            return _plain(value.data)  # type: ignore[attr-defined]
        return value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
    return jsonable(value)


def jsonable(value: Any) -> Any:
    """`value` with its bytes as base64, as they are on the wire."""
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [jsonable(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if isinstance(value, str | int | float | None) else to_jsonable_python(value)


@contextmanager
def _readable(what: Any) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise ProviderError(f"The reply is not in this provider's format ({error!r} in {what!r:.300}).") from error
