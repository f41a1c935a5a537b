"""An attachment is sent with the type that its data has. The samples are only headers, written by hand."""

import base64
import json

import pytest

from tests.adapters.wires import WIRES, build, call
from toolcall import AIMessage, HumanMessage, ToolMessage

JPEG = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00\xff\xd9"
PNG = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
WEBP = b"RIFF\x24\x00\x00\x00WEBPVP8 \x18\x00\x00\x00"
PDF = b"%PDF-1.7\n1 0 obj\n"
WAV = b"RIFF\x24\x00\x00\x00WAVEfmt \x10\x00\x00\x00"
MP3 = b"ID3\x04\x00\x00\x00\x00\x00\x23TSSE"
WEBM = b"\x1a\x45\xdf\xa3\x9f\x42\x86\x81\x01\x42\xf7\x81\x01\x42\xf2\x81\x04\x42\xf3\x81\x08\x42\x82\x84webm"
MP4 = b"\x00\x00\x00\x20ftypisom\x00\x00\x02\x00"
HEIC = b"\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic"


def attached(data, label, kind="image"):
    return {"type": kind, "base64": data, "mime_type": label}


def type_sent(data, label, kind):
    body, _ = build("gemini", [HumanMessage([attached(data, label, kind)])])
    return body["contents"][0]["parts"][0]["inlineData"]["mimeType"]


@pytest.mark.parametrize(
    ("data", "label", "kind", "expected"),
    [
        (JPEG, "image/png", "image", "image/jpeg"),
        (PNG, "image/jpeg", "image", "image/png"),
        (PNG, "png", "image", "image/png"),
        (PNG, "application/octet-stream", "file", "image/png"),
        (WEBP, "image/png", "image", "image/webp"),
        (b"GIF89a\x01\x00\x01\x00", "image/png", "image", "image/gif"),
        (HEIC, "image/jpeg", "image", "image/heic"),
        (b"\x00\x00\x00\x1cftypavif\x00\x00\x00\x00", "image/jpeg", "image", "image/avif"),
        (PDF, "image/png", "image", "application/pdf"),
        (PDF, "text/plain", "file", "application/pdf"),
        (WAV, "audio/mpeg", "audio", "audio/wav"),
        (MP3, "audio/wav", "audio", "audio/mpeg"),
        (b"OggS\x00\x02" + bytes(20), "audio/wav", "audio", "audio/ogg"),
        (WEBM, "audio/wav", "audio", "audio/webm"),
        (WEBM, "video/mp4", "video", "video/webm"),
        (MP4, "application/octet-stream", "video", "video/mp4"),
        (base64.encodebytes(PNG + bytes(200)).decode(), "image/jpeg", "image", "image/png"),
        (base64.urlsafe_b64encode(JPEG).decode(), "image/png", "image", "image/jpeg"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "data",
)
def test_a_wrong_label_is_corrected(data, label, kind, expected):
    assert type_sent(data, label, kind) == expected


@pytest.mark.parametrize(
    ("data", "label", "kind"),
    [
        (WAV, "audio/x-wav", "audio"),
        (MP3, "audio/mp3", "audio"),
        (MP4, "audio/m4a", "audio"),
        (MP4, "video/quicktime", "video"),
        (HEIC, "image/heif", "image"),
        (b"\x00\x00\x00\x1cftypmif1\x00\x00\x00\x00", "image/heif", "image"),
        (b"\xff\xd8\xff\xd9\xff\xd7", "audio/pcm", "audio"),
        (b"RIFF\x24\x00\x00\x00ACON", "image/x-ani", "image"),
        (b"unknown", "image/png", "image"),
        ("é", "image/png", "image"),
    ],
    ids=range(10),
)
def test_a_label_that_may_be_right_is_kept(data, label, kind):
    assert type_sent(data, label, kind) == label


@pytest.mark.parametrize("text", ["BMW,2019", "ID3,name", "Convert WEBP files", "FORM,count", "The free plan"])
def test_text_that_starts_like_a_signature_stays_text(text):
    body, _ = build("anthropic", [HumanMessage([attached(text.encode(), "text/csv", "file")])])
    assert text in json.dumps(body)


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize(
    ("data", "true_type", "kind"), [(JPEG, "image/jpeg", "image"), (PDF, "application/pdf", "file")]
)
def test_every_wire_sends_what_it_would_for_the_right_label(wire, data, true_type, kind):
    def request(label):
        block = attached(data, label, kind)
        asked = AIMessage(tool_calls=[call("abc123XYZ")])
        body, _ = build(wire, [HumanMessage(["Look.", block]), asked, ToolMessage([block], tool_call_id="abc123XYZ")])
        return body

    assert request("image/png") == request(true_type)


def test_a_correction_is_noted_and_leaves_the_message_alone():
    message = HumanMessage([attached(JPEG, "image/png")])
    _, notes = build("anthropic", [message])
    assert notes == {"media": False}
    assert message.content[0]["mime_type"] == "image/png"


def test_a_true_type_that_the_model_does_not_take_is_a_reported_loss():
    _, notes = build("anthropic", [HumanMessage([attached(HEIC, "image/jpeg")])])
    assert notes == {"media": True}


def test_a_missing_label_comes_from_the_data():
    assert HumanMessage([{"type": "image", "base64": PNG}]).content[0]["mime_type"] == "image/png"
