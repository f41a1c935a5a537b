"""Tells an attachment's type from its first bytes, since labels and file names are often wrong."""

import base64
import re
from functools import lru_cache
from typing import NamedTuple

TEXTUAL = re.compile(r"text/.*|application/(.*\+)?(json|xml|yaml)")

# How many characters of base64 are read. Every signature that matters lies within them.
_HEAD_LENGTH = 128


class _Format(NamedTuple):
    """A format that some model takes, or that is often mistaken for one.

    Attributes:
        extensions: What `puremagic` calls it.
        mime_type: What providers call it.
        other_labels: The pattern of the other MIME types that are right for data with this signature.
        audio_type: Its MIME type when it holds only sound, which the signature does not tell.
    """

    extensions: tuple[str, ...]
    mime_type: str
    other_labels: str | None = None
    audio_type: str | None = None

    def is_named_by(self, label: str) -> bool:
        if label in (self.mime_type, self.audio_type):
            return True
        return bool(self.other_labels and re.fullmatch(self.other_labels, label))


# No text starts as these do, so they overrule even a label that says text.
_UNMISTAKABLE = (
    _Format((".png",), "image/png"),
    _Format((".jpg", ".jpeg", ".jfif"), "image/jpeg"),
    _Format((".gif",), "image/gif"),
    _Format((".pdf",), "application/pdf"),
)
_OTHER_IMAGES = (
    _Format((".webp",), "image/webp"),
    _Format((".heic", ".heif"), "image/heic", "image/hei[cf].*"),
    _Format((".avif",), "image/avif"),
    _Format((".tif", ".tiff"), "image/tiff"),
    _Format((".bmp",), "image/bmp"),
)
_RECORDINGS = (
    _Format((".wav",), "audio/wav", "audio/x-wav"),
    _Format((".mp3", ".mpga"), "audio/mpeg", "audio/(mp3|mpga|(x-)?(aac|flac))"),  # An ID3 tag can start all three.
    _Format((".aac",), "audio/aac", "audio/x-aac"),
    _Format((".flac",), "audio/flac", "audio/x-flac"),
    _Format((".aif", ".aifc", ".aiff"), "audio/aiff", "audio/x-aiff"),
    _Format((".ogg", ".ogx", ".opus"), "audio/ogg", "(audio|video)/(ogg|opus)"),
    _Format((".webm", ".mkv", ".mka"), "video/webm", ".*/x-matroska", "audio/webm"),
    _Format((".mp4", ".m4a", ".f4a", ".mov"), "video/mp4", ".*/(x-)?(m4[av]|mov|quicktime|3gpp2?)", "audio/mp4"),
    _Format((".avi",), "video/avi", "video/x-msvideo"),
)
_FORMATS = (*_UNMISTAKABLE, *_OTHER_IMAGES, *_RECORDINGS)
_BY_EXTENSION = {extension: format for format in _FORMATS for extension in format.extensions}

# Raw samples have no header, and may start with any bytes.
_RAW_AUDIO = re.compile(r"audio/(l\d+|pcm.*|basic|x-raw)")


def true_mime_type(encoded: str, label: str, kind: str) -> str:
    """Return the MIME type of base64 data in a block of `kind`. It is `label` unless the data clearly differs."""
    formats = _matching_formats(encoded[:_HEAD_LENGTH])
    if any(format.is_named_by(label) for format in formats):
        return label

    formats_to_trust = _formats_that_overrule(label, kind)
    if len(formats) != 1 or formats[0] not in formats_to_trust:
        return label

    format = formats[0]
    is_sound = kind == "audio" or label.startswith("audio/")
    if is_sound and format.audio_type:
        return format.audio_type
    return format.mime_type


def _formats_that_overrule(label: str, kind: str) -> tuple[_Format, ...]:
    if _RAW_AUDIO.fullmatch(label):
        return ()
    if TEXTUAL.fullmatch(label):
        return _UNMISTAKABLE
    if kind == "image":  # Some kinds of HEIF have only the signature that they share with MP4.
        return (*_UNMISTAKABLE, *_OTHER_IMAGES)
    return _FORMATS


@lru_cache(maxsize=1024)  # Every request sends the history's attachments again.
def _matching_formats(encoded_head: str) -> tuple[_Format, ...]:
    """Return the known formats whose signature fits best. There are several if they share it."""
    import puremagic  # It reads its table of signatures when it is imported.

    try:
        matches = puremagic.magic_string(_decode_head(encoded_head))
    except (puremagic.PureError, ValueError):
        return ()

    known = [match for match in matches if match.extension in _BY_EXTENSION and match.offset >= 0]
    best_confidence = max((match.confidence for match in known), default=0)
    best = [match for match in known if match.confidence == best_confidence]

    # A brand such as "ftypavif" says more than the start that all files of its container have.
    branded = [match for match in best if match.byte_match.startswith(b"ftyp")]
    return tuple({_BY_EXTENSION[match.extension] for match in branded or best})


def _decode_head(encoded_head: str) -> bytes:
    """Decode the start of base64 data, which may be wrapped in lines or URL-safe. Raises `ValueError`."""
    unwrapped = "".join(encoded_head.split())
    whole_groups = len(unwrapped) // 4 * 4
    return base64.urlsafe_b64decode(unwrapped[:whole_groups])
