"""A sample image, and a model that streams prepared chunks."""

from toolcall import AIMessageChunk, BaseChatModel

PNG = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}


class Streaming(BaseChatModel):
    def __init__(self, chunks):
        self.chunks = chunks

    def _stream(self, messages, **options):
        yield from self.chunks


def piece(args, index=0, **fields):
    return AIMessageChunk(tool_call_chunks=[{"args": args, "index": index, **fields}])


def pieces(*texts):
    return [piece("", name="pay", id="a"), *map(piece, texts)]
