"""What a wire must supply, and the steps that are the same for all of them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from typing import Any, ClassVar

from .._internal.json import JSON, merged, sendable
from ..errors import ProviderError
from ..messages import AIMessage, BaseMessage, convert_to_messages
from ..messages.content import text_block
from ..messages.convert import MessagesLike
from ..tools.forms import ToolLike, as_tools
from .adjustments import Adjustments
from .client_tools import ClientTool
from .decoder import Decoder
from .exporting import Exporter
from .history import History
from .history_format import HistoryFormat
from .importing import Importer
from .profile import Profile, Provider, common_facts
from .prompt import Prompt, check_options, effort_to_send, fit_output
from .saved import read_saved, saved_events
from .sdk_objects import request_json, to_wire_json
from .settings import place_settings
from .text_calls import TextSettings, emulation
from .text_reply import start_reply
from .toolset import Toolset
from .wire_toolset import WireToolset


class Adapter(ABC):
    """One wire: a request builder and a decoder, neither of which does I/O.

    Attributes:
        wire: The wire's name.
        path: What is appended to the base URL.
        profile: The facts that hold for the wire unless a provider says otherwise.
        decoder: The `Decoder` class.
        history_format: The class behind `import_messages` and `export_messages`, on the built-in wires.
    """

    wire: ClassVar[str]
    path: ClassVar[str]
    profile: ClassVar[Profile]
    decoder: ClassVar[type[Decoder]]
    history_format: ClassVar[type[HistoryFormat] | None] = None

    def __init__(self, provider: Provider) -> None:
        self.provider = provider

    # What a wire overrides.

    @abstractmethod
    def build(self, prompt: Prompt) -> JSON:
        """Build the wire's request body for `prompt`."""

    def client_tool(self, declaration: JSON, profile: Profile) -> ClientTool | None:
        """Describe a declaration that this provider defines and the client runs. See `toolcall.wire.client_tools`."""
        return None

    def reasoning_is_on(self, options: JSON, profile: Profile) -> bool:
        """Return whether the model will reason, which decides if `profile.while_reasoning` applies."""
        effort = options.get("reasoning_effort")
        if effort is None:
            return profile.reasons_by_default
        return bool(effort != "none")

    def facts_at(self, hostname: str) -> JSON:
        """Return the facts that differ when the caller sends this provider's requests to `hostname`."""
        return {}

    def route(self, options: JSON, profile: Profile) -> "Adapter":
        """Return the adapter for a call: this one, unless the call needs another wire of the same host."""
        return self

    def mend(self, prompt: Prompt, error: ProviderError) -> bool:
        """Change `prompt` so that the provider will accept what it refused with `error`. Return whether it changed."""
        return False

    # For those who use their own client.

    def build_request(
        self,
        model: str,
        messages: MessagesLike,
        tools: Iterable[ToolLike] = (),
        *,
        stream: bool = False,
        **options: Any,
    ) -> JSON:
        """Return the request body for `messages`. The options are those of `bind_tools` and `init_chat_model`."""
        profile = self._profile_of(model, options.pop("profile", None))
        options["tools"] = as_tools(tools or ())
        prompt = self.prepare(model, profile, convert_to_messages(messages), options, stream)
        body = self.body(prompt)
        prompt.notes.warn(f"{self.provider.name}:{model}", {})
        return sendable(body)  # A copy, since the caller may edit it.

    def parse(self, reply: Any, tools: Iterable[ToolLike] = (), **options: Any) -> AIMessage:
        """Read a whole reply: a dict, JSON text, or the SDK's own object.

        Pass the `tools` and options that the request was built with to have the calls checked and aliases undone.
        """
        decoder = self._decoder_without_prompt(tools, options)
        body = to_wire_json(reply)
        decoder.reply.source = body
        decoder.read_whole(body)
        return decoder.message()

    def parse_stream(
        self, events: Iterable[Any] | str | bytes, tools: Iterable[ToolLike] = (), **options: Any
    ) -> AIMessage:
        """Read a whole stream: dicts, the SDK's own events, or the saved text of the events. Otherwise as `parse`."""
        decoder = self._decoder_without_prompt(tools, options)
        if isinstance(events, str):
            events = events.encode()
        if isinstance(events, bytes):
            events = saved_events(events)
        events = [to_wire_json(event) for event in events]
        decoder.reply.source = events
        decoder.read_events(events)
        return decoder.message()

    def parse_saved(self, data: bytes, tools: Iterable[ToolLike] = ()) -> AIMessage:
        """Read a saved response, which may be a JSON reply, or events as a stream, a JSON list or JSON Lines."""
        body = read_saved(data)
        if isinstance(body, list):
            return self.parse_stream(body, tools)
        return self.parse(body, tools)

    def import_messages(self, request: Any) -> list[BaseMessage]:
        """Read the conversation in a request body, or in its list of messages: dicts, or the SDK's own objects.

        Nothing is repaired, and `export_messages` gives it back. Opaque data is marked as this provider's.
        Raises `ValueError` for what is not in this wire's format.
        """
        body = request_json(request)
        model = body.get("model") or body.get("modelId") if isinstance(body, dict) else None
        importer = Importer(self._history_format(str(model or "")))
        messages = importer.read(body)
        importer.notes.warn(self.provider.name, {})
        return messages

    def export_messages(self, messages: MessagesLike) -> JSON:
        """Return the fields that hold `messages` in a request, such as `{"system": ..., "messages": [...]}`.

        Nothing is repaired: `build_request` does that. What the wire has no place for gives an `AdjustmentWarning`.
        """
        form = self._history_format("")
        fields = Exporter(form).write(convert_to_messages(messages))
        form.notes.warn(self.provider.name, {})
        return fields

    # The steps of a model call, in order.

    def profile_for(self, options: JSON, profile: Profile) -> Profile:
        """Return the facts that hold for one request, which depend on whether the model will reason."""
        effort = effort_to_send(options.get("reasoning_effort"), profile)
        if profile.while_reasoning and self.reasoning_is_on({**options, "reasoning_effort": effort}, profile):
            return profile.but(profile.while_reasoning)
        return profile

    def prepare(
        self, model: str, profile: Profile, messages: Sequence[BaseMessage], options: JSON, stream: bool, host: str = ""
    ) -> Prompt:
        """Repair a conversation and fit its tools to `profile`."""
        check_options(options)
        profile = self.profile_for(options, profile)
        emulates = TextSettings.of(options, profile).mode == "emulate"
        if emulates:
            profile = emulation.without_tool_support(profile)
        notes = Adjustments()
        origin = self.origin(model, host)
        tools = self._toolset(options, profile, notes)

        # A reply that was parsed without its model's name is marked with the provider's name alone.
        own_origins = [origin] if host else [origin, self.provider.name]
        history = History(model, profile, tools, own_origins, notes)
        history.read(messages)
        if profile.history_needs_tools and not tools.functions and not tools.declared:
            tools.stand_in_for(history.called_tools())

        output = fit_output(options.get("response_format"), profile, tools, notes)
        if options.get("prompt_cache") and not common_facts(profile).get("cache_marks"):
            notes.note("setting", "This model takes no cache marks, so prompt_cache is left out.")
        if emulates:
            emulation.put_tools_in_words(tools, notes)
            history.turns = emulation.with_calls_as_text(history.turns)
        history.instruct([text_block(sentence) for sentence in tools.instructions])
        return Prompt(
            model=model,
            profile=profile,
            messages=messages,
            system=history.system,
            turns=history.turns,
            tools=tools,
            output=output,
            options=options,
            stream=stream,
            notes=notes,
            origin=origin,
        )

    def body(self, prompt: Prompt) -> JSON:
        """Return what `build` returns, with the common settings and `extra_body` added."""
        built = self.build(prompt)
        body = merged(place_settings(prompt), built)
        extra_body = dict(prompt.options.get("extra_body") or ())
        return merged(body, extra_body)

    def max_tokens_in(self, body: JSON, profile: Profile) -> int | None:
        """Return the limit that a request body puts on the reply, if it has one."""
        path = profile.settings.get("max_tokens") or ""
        value: object = body
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, int) else None

    def start(self, prompt: Prompt, taken: Container[str]) -> Decoder:
        """Return a decoder for the reply to `prompt`, whose calls will avoid the ids in `taken`."""
        settings = TextSettings.of(prompt.options, prompt.profile)
        seed = str(len(prompt.messages))
        reply = start_reply(settings, prompt.tools, prompt.origin, taken, seed, prompt.stream)
        reply.metadata = {
            "provider": self.provider.name,
            "origin": prompt.origin,
            "model_name": prompt.model,
            **prompt.metadata,
            "adjustments": list(prompt.notes.values()),
        }
        return self.decoder(reply)

    def origin(self, model: str, host: str = "") -> str:
        """Return the mark on opaque data from `model`. Data is sent back only where the mark is the same."""
        origin = self.provider.name
        if self.provider.vendor:
            vendor = re.search(self.provider.vendor, model)
            if vendor:
                origin += f"/{vendor[1]}"
        if host:
            origin += f"@{host}"
        return origin

    def _toolset(self, options: JSON, profile: Profile, notes: Adjustments) -> WireToolset:
        settings = TextSettings.of(options, profile)
        if settings.mode == "emulate":
            tools = WireToolset(options, emulation.without_tool_support(profile), notes)
        else:
            tools = WireToolset(options, profile, notes, lambda declaration: self.client_tool(declaration, profile))
        if settings.runs_calls:
            emulation.enforce_switches(tools, options)
        return tools

    def _history_format(self, model: str) -> HistoryFormat:
        if self.history_format is None:
            raise NotImplementedError(f"The adapter of {self.provider.name!r} does not import or export messages.")
        return self.history_format(self.origin(model), self._profile_of("", None))

    def _profile_of(self, model: str, overrides: JSON | None) -> Profile:
        profile = self.provider.profile(self.profile, model)
        return profile.but(overrides or {})

    def _decoder_without_prompt(self, tools: Iterable[ToolLike], options: JSON) -> Decoder:
        model = options.pop("model", "")
        options["tools"] = as_tools(tools or ())
        profile = self._profile_of(model, options.pop("profile", None))
        toolset = Toolset()
        if options["tools"]:
            toolset = self._toolset(options, profile, Adjustments())
        origin = self.origin(model)
        reply = start_reply(TextSettings.of(options, profile), toolset, origin)
        reply.metadata = {"provider": self.provider.name, "origin": origin}
        return self.decoder(reply)
