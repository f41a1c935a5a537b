"""What a question shows in place of a value. A form that is filled in from the question sends these back."""

import re
from collections import Counter
from collections.abc import Container
from typing import Any

from pydantic import SecretStr

from toolcall._internal.json import JSON
from toolcall.tools.resolved import HIDDEN, Untraced
from toolcall.wire.names import digest

from ...hooks.placeholders import has_placeholder
from ...hooks.texts import texts_in
from ..resolution import NEW_EACH_TIME, ResolvedCall

_COMMON_MASKS = (HIDDEN, NEW_EACH_TIME, str(SecretStr("secret")))
_DIGEST_LENGTH = 24
# The part of a mask that is still there when the text around it has been reworded.
_MARKERS = [
    re.compile(r"\[[^\[\]\s]++\]"),  # [REDACTED_EMAIL]
    re.compile(r"<[^<>\s]++>"),  # <email_hash:1f>
    re.compile(r"@\*++\."),  # amy@****.com
    re.compile(r"\*(?:-|\.|:)(?=[*:])"),  # ****-****-****-1111, *.*.*.3 and *::1
    re.compile(r"\*{4}[0-9a-zA-Z]{4}"),  # ****1111
]


def masks_shown(call: ResolvedCall, action: JSON) -> list[str]:
    """Return a digest of each text that `action` shows and the call does not have, whatever has made it."""
    shown = texts_in([action["args"], action["resolved_args"]])
    real = texts_in([call.args, call.judged_args])
    masks = _surplus(shown, real)
    descriptions = {text for text in shown if isinstance(text, Untraced)}
    # A reviewer may reword the text around these.
    markers = _surplus(_markers_in(shown), _markers_in(real))
    return sorted(digest(text, _DIGEST_LENGTH) for text in masks | descriptions | markers)


def _surplus(shown: list[str], real: list[str]) -> set[str]:
    """Return the texts that are shown more often than the call has them."""
    return set(Counter(shown) - Counter(real))


def shown_mask_in(args: Any, digests: Container[str]) -> str | None:
    """Return a text in `args`, or a part of one, that is one of `masks_shown`."""
    texts = texts_in(args)
    # A placeholder is no mask, since the tool gets its value.
    candidates = [text for text in [*texts, *_markers_in(texts)] if not has_placeholder(text)]
    return next((text for text in candidates if digest(text, _DIGEST_LENGTH) in digests), None)


def _markers_in(texts: list[str]) -> list[str]:
    joined = "\n".join(texts)
    return [found for marker in _MARKERS for found in marker.findall(joined)]


def common_mask_in(args: JSON, model_args: Any) -> str | None:
    """Return a text in `args` that has one of the library's own masks, unless the model itself wrote that text."""
    from_model = set(texts_in(model_args))
    return next((text for text in texts_in(args) if _has_common_mask(text) and text not in from_model), None)


def _has_common_mask(text: str) -> bool:
    """A mask may stand for a part of a text, or be a key with a number after it."""
    return HIDDEN in text or any(text == mask or text.startswith(f"{mask} (") for mask in _COMMON_MASKS)
