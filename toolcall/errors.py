"""The errors and warnings that models raise."""

from typing import Any, Literal

__all__ = ["AdjustmentWarning", "ErrorKind", "ProviderError", "StructuredOutputValidationError"]

ErrorKind = Literal[
    "bad_request",
    "authentication",
    "not_found",
    "rate_limit",
    "context_overflow",
    "server",
    "connection",
    "incomplete_stream",
    "malformed_tool_call",
]

_RETRYABLE_KINDS = ("rate_limit", "server", "connection", "incomplete_stream")


class ProviderError(Exception):
    """A provider failed or refused. The SDK's own exception, if there was one, is the cause.

    Attributes:
        kind: What went wrong, in the same words for every provider.
        status: The HTTP status, if a reply arrived.
        retryable: Whether the same request may succeed later.
        retry_after: The seconds that the provider asked to wait, if it said.
    """

    def __init__(
        self,
        message: str = "",
        kind: ErrorKind = "server",
        *,
        status: int | None = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        if retryable is None:
            retryable = kind in _RETRYABLE_KINDS
        self.kind = kind
        self.status = status
        self.retryable = retryable
        self.retry_after = retry_after


class StructuredOutputValidationError(ValueError):
    """The model's answer does not fit the schema that was asked for.

    Attributes:
        ai_message: The model's reply.
        tool_name: The name of the schema, or of the first of them if there were several.
    """

    def __init__(self, message: str, ai_message: Any = None, *, tool_name: str = "") -> None:
        super().__init__(message)
        self.tool_name = tool_name
        self.ai_message = ai_message

    @property
    def source(self) -> BaseException:
        """The error that validation raised, or else this one."""
        return self.__cause__ or self


class AdjustmentWarning(UserWarning):
    """A request or a converted message lost something, such as a setting or an image, that it cannot hold."""
