"""What the scanner has found in a text so far."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..._internal.json import MAX_CALLS
from ...errors import ProviderError
from ...messages.types import Fault


@dataclass(eq=False)
class Passage:
    """A stretch of visible text or of reasoning, or one call. Only the latest passage grows.

    Attributes:
        pieces: The text, or a call's arguments as JSON.
        name: A call's tool, as the model wrote it.
        id: The id that the model gave a call, where the format has one that matters.
        refusal: Why a call may not run. It has one until it has been read to its end.
    """

    kind: Literal["text", "reasoning", "call"]
    pieces: list[str] = field(default_factory=list)
    name: str = ""
    id: str = ""
    refusal: tuple[Fault, str] | None = None

    @property
    def text(self) -> str:
        """The pieces, joined."""
        return "".join(self.pieces)


class ThinkBlock(NamedTuple):
    """Where the reasoning that a text starts with is: what stands between its tags, and where the rest starts."""

    inner_start: int
    inner_end: int
    end: int


class Findings:
    """Collects passages. White space that only separates markup is left out.

    Attributes:
        think: The think block, if the text starts with one.
        think_passages: How many of the passages are inside it. A stream has shown them before its end was found.
        markup: The start and end of each stretch that is not visible text, in order. The think block is one.
    """

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.think: ThinkBlock | None = None
        self.think_passages = 0
        self.markup: list[tuple[int, int]] = []
        self._call_count = 0
        self._has_text = False
        self._follows_markup = False
        self._held_space: list[str] = []

    def after_thinking(self, kind: str) -> list[Passage]:
        """Return the passages of one kind that are outside the think block."""
        return [passage for passage in self.passages[self.think_passages :] if passage.kind == kind]

    def add_text(self, text: str) -> None:
        """Add visible text."""
        may_only_separate = self._follows_markup or not self._has_text
        if may_only_separate and not text.strip():
            self._held_space.append(text)
            return
        text = "".join(self._held_space) + text
        if self._follows_markup and not self._has_text:
            text = text.lstrip()
        self._extend("text", text)
        self._held_space.clear()
        self._has_text = True
        self._follows_markup = False

    def add_reasoning(self, text: str) -> None:
        """Add reasoning."""
        self._extend("reasoning", text)

    def add_call(self, name: str = "", call_id: str = "") -> Passage:
        """Start a call."""
        self._call_count += 1
        if self._call_count > MAX_CALLS:
            raise ProviderError(f"The reply has more than {MAX_CALLS:,} tool calls.", "server", retryable=False)
        call = Passage("call", name=name, id=call_id, refusal=("cut_off", "The call was cut off."))
        self.passages.append(call)
        return call

    def add_markup(self, start: int, end: int) -> None:
        """Note that the markup between two positions has been left out here."""
        self.markup.append((start, end))
        self._follows_markup = True

    def end_thinking(self, block: ThinkBlock) -> None:
        """Note that everything so far was reasoning."""
        self.think = block
        self.markup = [(0, block.end)]
        self.think_passages = len(self.passages)
        self._has_text = False
        self._follows_markup = False
        self._held_space.clear()

    def flush(self) -> None:
        """Add the white space that is held back, unless it follows markup."""
        if self._held_space and not self._follows_markup:
            self._extend("text", "".join(self._held_space))
        self._held_space.clear()

    def _extend(self, kind: Literal["text", "reasoning"], text: str) -> None:
        if len(self.passages) == self.think_passages or self.passages[-1].kind != kind:
            self.passages.append(Passage(kind))
        self.passages[-1].pieces.append(text)
