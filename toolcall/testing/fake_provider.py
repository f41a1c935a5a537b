"""A loopback server that answers any client from a script, on every wire."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Self, Unpack

from ..chat_models import ModelSettings, init_chat_model
from ..chat_models.provider import ProviderChatModel
from .fake_script import Entry, HttpError, ReceivedRequest
from .fake_server import FakeServer, import_fakes

_DEFAULT_MODELS = {
    "openai": "gpt-4.1",
    "openai-chat": "gpt-4.1",
    "anthropic": "claude-sonnet-4-5",
    "mistral": "mistral-large-latest",
    "cohere": "command-a-03-2025",
    "gemini": "gemini-3-flash-preview",
    "bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
}
PROVIDERS = tuple(_DEFAULT_MODELS)
"""One prefix for each wire, for `@pytest.mark.parametrize("provider", PROVIDERS)`."""
_ALIASES = {
    "vertex": "gemini",
    "google_genai": "gemini",
    "google_vertexai": "gemini",
    "mistralai": "mistral",
    "bedrock_converse": "bedrock",
}


class FakeProvider:
    """A context manager: a server at `.url` that speaks every wire and refuses what the real provider refuses.

    Args:
        replies: Messages, texts and faults to send in order, or a function from a `ReceivedRequest` to one of them.
            A refused request uses none up. What the function raises is raised again when the block ends.

    Attributes:
        requests: What the server was sent, refused requests included.
    """

    def __init__(self, replies: Iterable[Entry] | Callable[[ReceivedRequest], Entry] = ()) -> None:
        self._script: Callable[[ReceivedRequest], Entry]
        if isinstance(replies, Entry):
            self._script = _in_order([replies])
        elif callable(replies):
            self._script = replies
        else:
            self._script = _in_order(replies)
        self._server: FakeServer | None = None
        self._failures: list[BaseException] = []
        self.requests: list[ReceivedRequest] = []

    @property
    def url(self) -> str:
        """The base URL, for any prefix or vendor SDK."""
        if self._server is None:
            raise RuntimeError("This FakeProvider is not running. Use it as `with FakeProvider(replies) as fake:`.")
        return f"http://127.0.0.1:{self._server.server_address[1]}"

    def model(self, model: str = "openai", **settings: Unpack[ModelSettings]) -> ProviderChatModel:
        """Return a model aimed at this server with a dummy key. `model` is a model string, or only its prefix."""
        prefix, _, name = model.partition(":")
        if not name and _is_known_prefix(prefix):
            model = f"{prefix}:{_default_model(prefix)}"
        url = self.url
        if prefix in import_fakes().HOSTS:
            url = f"{url}/{prefix}"  # The path tells the server whose rules apply.
        settings = {"api_key": "test", "base_url": url, **settings}
        return init_chat_model(model, **settings)

    def __enter__(self) -> Self:
        if self._server is not None:
            raise RuntimeError("This FakeProvider is already running.")
        self._server = FakeServer(answer=self._answer, report_failure=self._failures.append)
        return self

    def __exit__(self, *exc_info: object) -> None:
        server = self._server
        self._server = None
        if server is not None:
            server.stop()
        if self._failures:
            raise self._failures[0]

    def _answer(self, request: ReceivedRequest) -> Entry:
        """Keep the request, and return its refusal or the script's next entry."""
        self.requests.append(request)
        if request.violations:
            status = import_fakes().refusal_status(request.wire, request.violations)
            return HttpError(status, "; ".join(request.violations))
        try:
            return _checked(self._script(request))
        except BaseException as error:  # pytest's failures are not Exceptions.
            self._failures.append(error)
            return HttpError(400, f"FakeProvider's reply function raised {error!r}")


def _in_order(replies: Iterable[Entry]) -> Callable[[ReceivedRequest], Entry]:
    """Return a script that answers each request with the next of `replies`."""
    waiting = deque(map(_checked, replies))

    def next_reply(request: ReceivedRequest) -> Entry:
        try:
            return waiting.popleft()
        except IndexError:
            return HttpError(400, "FakeProvider's script has run out: add a reply for this request.")

    return next_reply


def _checked(entry: object) -> Entry:
    if not isinstance(entry, Entry):
        raise TypeError(f"A FakeProvider reply is an AIMessage, a string or a fault such as HttpError, not {entry!r}.")
    return entry


def _is_known_prefix(prefix: str) -> bool:
    known = (*_DEFAULT_MODELS, *_ALIASES, *import_fakes().HOSTS)
    return prefix in known or prefix.startswith("azure")


def _default_model(prefix: str) -> str:
    provider = _ALIASES.get(prefix, prefix)
    return _DEFAULT_MODELS.get(provider, "test-model")
