"""The parts of requests that toolcall builds differently than a release did, so that a mismatch can say why.

A request that was right never changes. Whoever corrects one adds a row to `CHANGES`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .fixture import Exchange
from .mislabelled import has_mislabelled_attachment
from .recorded_requests import has_document_beside_result, has_refused_attachment, has_refused_level, sends_refused

_ANYTHING = "(?s:.*)"
_IN_HISTORY = r"request\.(messages|input|contents)\[.*"
_INVALID_ARGUMENTS = r"The arguments for \S+ are not valid"
# The marks of Python's own way to print data: a view, a dtype, an array's spaced numbers, or a table's first row.
_PRINTED = re.compile(r'dict_(keys|values|items)\(|dtype: |\\"\[+ *-?[\d.]+ +[-\d]|\\\\n0  ')
_OWN_FIELDS = r"request\.additionalModelRequestFields"


@dataclass(frozen=True)
class Difference:
    """One value that differs between a recorded request and today's.

    Attributes:
        path: Where it is, as a mismatch shows it, such as `request.messages[0].role`.
        old: The recorded value as JSON text, or `""` if there was none.
        new: The same for today's value.
    """

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class RequestChange:
    """One correction to the requests that toolcall builds. Each pattern must match the whole of its text.

    A fixture does not say which release made it. So describe the old form closely enough that today's toolcall could
    not have sent it, or a user's own change will be blamed on the library.

    Attributes:
        why: What changed and why, in a sentence or two.
        path: The pattern of the `Difference.path` of each value that changed.
        old: The pattern of its `Difference.old`.
        new: The pattern of its `Difference.new`.
        wire: The pattern of the wire's name.
        when: A further test of the recorded exchange, for what patterns cannot say.
        compare: A further test of the old and the new value together.
    """

    why: str
    path: str
    old: str = _ANYTHING
    new: str = _ANYTHING
    wire: str = _ANYTHING
    when: Callable[[Exchange], bool] | None = None
    compare: Callable[[str, str], bool] | None = None

    def explains(self, difference: Difference, recorded: Exchange) -> bool:
        """Return whether this change accounts for a difference from the `recorded` request."""
        texts_and_patterns = [
            (recorded.wire, self.wire),
            (difference.path, self.path),
            (difference.old, self.old),
            (difference.new, self.new),
        ]
        if not all(re.fullmatch(pattern, text) for text, pattern in texts_and_patterns):
            return False
        if self.compare is not None and not self.compare(difference.old, difference.new):
            return False
        return self.when is None or self.when(recorded)


def _was_printed(old: str, new: str) -> bool:
    return bool(_PRINTED.search(old)) and not _PRINTED.search(new)


def _differs_in_order_or_quotes(old: str, new: str) -> bool:
    def words(text: str) -> list[str]:
        return sorted(re.findall(r"[\w.-]+", text.lower()))

    return words(old) == words(new)


def _left_out(setting: str, fields: str) -> RequestChange:
    """Return the change by which `setting`, in one of these fields, is no longer sent to a model that refuses it."""
    return RequestChange(
        why=f"This model refuses {setting} in such a request, so it is now left out.",
        path=rf"request\.(inferenceConfig\.)?({fields})(\[\d+\])?",
        new="",
        when=lambda recorded: sends_refused(setting, recorded),
    )


CHANGES = (
    _left_out("temperature", "temperature"),
    _left_out("top_p", "top_p|topP"),
    _left_out("stop", "stop|stopSequences"),
    RequestChange(
        why="This model refuses the reasoning level that was sent. It now gets the nearest that it takes, if any.",
        path=r"request\.(\w+\.)?(reasoning_effort|(reasoning|thinking|thinkingConfig)\.\w+|output_?[cC]onfig\.effort)",
        when=has_refused_level,
    ),
    RequestChange(
        why='This model refuses "disabled" thinking. reasoning_effort="none" is now sent as "between_tools".',
        path=rf"(request|{_OWN_FIELDS})\.thinking\.type",
        old='"disabled"',
        new='"between_tools"',
    ),
    RequestChange(
        why='If you asked for reasoning_effort="xhigh" or "max" then too: this model takes XHIGH, and was sent HIGH.',
        path=r"request\.generationConfig\.thinkingConfig\.thinkingLevel",
        old='"HIGH"',
        new='"XHIGH"',
    ),
    RequestChange(
        why="If you passed top_k then too: this host takes it, but it was left out.",
        wire="openai-chat|bedrock",
        path=rf"request\.top_k|{_OWN_FIELDS}\.(top_k|inferenceConfig\.topK)",
        old="",
    ),
    RequestChange(
        why="On Bedrock this model reads its reasoning level from additionalModelRequestFields, not outputConfig.",
        wire="bedrock",
        path=rf"{_OWN_FIELDS}\.reasoning(\.effort|_effort|_config)",
        old="",
        when=lambda recorded: "effort" in recorded.request.get("outputConfig", ()),
    ),
    RequestChange(
        why="On Bedrock this model refuses outputConfig and strict tools. The answer's schema is now in the prompt.",
        wire="bedrock",
        path=r"request\.(outputConfig\.textFormat\..*|toolConfig\.tools\[\d+\]\.toolSpec\.strict)",
        new="",
        when=lambda recorded: re.search(r"claude-(fable|opus-4-1\b)", recorded.model) is not None,
    ),
    RequestChange(
        why="Claude on Bedrock refuses a document beside a tool result. It now goes inside it, or in a later turn.",
        wire="bedrock",
        path=r"request\.messages\[\d+\]\.content\[\d+\]\.document\..*",
        new="",
        when=has_document_beside_result,
    ),
    RequestChange(
        why="This model does not take that kind of attachment, so a sentence is now sent in its place.",
        path=r"request\.(messages|input)\[.*",
        new=r"(?s:.*)\[An attachment \(.*\) could not be included\.\](?s:.*)",
        when=has_refused_attachment,
    ),
    RequestChange(
        why='prompt_cache=False was sent as "cache_control": false, which Anthropic refuses. It is now left out.',
        wire="anthropic",
        path=r"request\.cache_control",
        old='false|0|""',
        new="",
    ),
    RequestChange(
        why="Kimi's call ids were rewritten, which makes the model stop calling tools. They now keep their form.",
        path=r".*(\.id|_id|Id)",
        old='"[A-Za-z0-9]{9}"',
        new=r'"\S+:[0-9]+"',
        when=lambda recorded: "kimi" in recorded.model.lower(),
    ),
    RequestChange(
        why="An attachment was sent with a type that its data does not have. It now goes with its true type.",
        path=r".*\.(media_type|mimeType|format|url|image_url|document_url|file_data)",
        when=has_mislabelled_attachment,
    ),
    RequestChange(
        why="llama.cpp cannot compile this pattern or count into its grammar, so it has moved to the description.",
        path=r"request\.(tools|response_format)\b.*\.(pattern|(min|max)(Length|Items))",
        old=r'".*"|\d{4,}',
        new="",
        when=lambda recorded: recorded.provider == "llamacpp",
    ),
    RequestChange(
        why="An array, table or view in a result was sent as its str(), which may leave data out. It is JSON now.",
        path=_IN_HISTORY,
        compare=_was_printed,
    ),
    RequestChange(
        why="If this result holds a set or NumPy's scalars: a set is now sorted, and those scalars are not quoted.",
        path=_IN_HISTORY,
        old=r'"[\[{\\].*',
        compare=_differs_in_order_or_quotes,
    ),
    RequestChange(
        why="If this call was refused for a null, a quoted option or a format, toolcall now accepts it.",
        path=_IN_HISTORY,
        old=f".*{_INVALID_ARGUMENTS}.*",
        new=f"(?!.*{_INVALID_ARGUMENTS}).+",
    ),
    RequestChange(
        why="If these tools are bound inside functionDeclarations or toolSpec, they used to be dropped.",
        wire="gemini|bedrock",
        path=r"request\.(tools|toolConfig)\b.*",
        old="",
        when=lambda recorded: recorded.request.keys().isdisjoint({"tools", "toolConfig"}),
    ),
    RequestChange(
        why="The Gemini API refuses a built-in tool beside functions without this switch, so it is now set.",
        wire="gemini",
        path=r"request\.toolConfig\.includeServerSideToolInvocations",
        old="",
    ),
    RequestChange(
        why="Anthropic needs the container back while its code waits for a result, and it was left out.",
        wire="anthropic",
        path=r"request\.container",
        old="",
        when=lambda recorded: "server_tool_use" in str(recorded.request.get("messages")),
    ),
    RequestChange(
        why="Anthropic refuses an unfinished provider-side call that more than results follow. It is now sent as text.",
        wire="anthropic",
        path=_IN_HISTORY,
        old="",
        new=r'"\[A call to \S+ was not finished\.\]"',
    ),
    RequestChange(
        why="Anthropic needs the toolset's name on its calls and results, and it was left out.",
        wire="anthropic",
        path=r"request\.messages.*\.toolset_name",
        old="",
        when=lambda recorded: "_toolset_" in str(recorded.request.get("tools")),
    ),
)


def library_changes(differences: list[Difference], recorded: Exchange) -> Mapping[str, list[str]]:
    """Return the reason for each change to toolcall that shows in `differences`, with the paths that it explains."""
    paths_by_reason: dict[str, list[str]] = {}
    for change in CHANGES:
        paths = [difference.path for difference in differences if change.explains(difference, recorded)]
        if paths:
            paths_by_reason.setdefault(change.why, []).extend(paths)
    return paths_by_reason
