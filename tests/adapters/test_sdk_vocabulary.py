"""Every finish reason and error code that an installed SDK defines has a meaning here."""

import importlib
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

from toolcall.adapters.finish_reasons import FINISH_REASONS
from toolcall.wire import failure
from toolcall.wire.error_codes import STATUS_BY_CODE


def literals(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return {value for member in get_args(annotation) for value in literals(member)}


def values(path, field=None):
    """The strings that a type allows, or that one field of a model does."""
    module, name = path.split(":")
    found = getattr(importlib.import_module(module), name)
    return literals(found.model_fields[field].annotation if field else found)


def bedrock():
    import botocore.session

    return botocore.session.Session().get_service_model("bedrock-runtime")


def gemini_finish_reasons():
    from google.genai.types import FinishReason

    return {reason.value for reason in FinishReason} - {"FINISH_REASON_UNSPECIFIED"}  # That one is not an end.


def bedrock_errors():
    return [shape for name in ("Converse", "ConverseStream") for shape in bedrock().operation_model(name).error_shapes]


def bedrock_stream_errors():
    members = bedrock().shape_for("ConverseStreamOutput").members
    return {name for name, shape in members.items() if shape.metadata.get("exception")}


SDK_FINISH_REASONS = {
    "openai chat": lambda: values("openai.types.chat.chat_completion:Choice", "finish_reason"),
    "openai chunk": lambda: values("openai.types.chat.chat_completion_chunk:Choice", "finish_reason"),
    "openai status": lambda: values("openai.types.responses:ResponseStatus"),
    "openai incomplete": lambda: values("openai.types.responses.response:IncompleteDetails", "reason"),
    "anthropic": lambda: values("anthropic.types:StopReason"),
    "anthropic beta": lambda: values("anthropic.types.beta:BetaStopReason"),
    "mistral": lambda: values("mistralai.client.models:ChatCompletionChoiceFinishReason"),
    "mistral chunk": lambda: values("mistralai.client.models:CompletionResponseStreamChoiceFinishReason"),
    "cohere": lambda: values("cohere.types:ChatFinishReason"),
    "cohere v1": lambda: values("cohere.types:FinishReason"),
    "gemini": gemini_finish_reasons,
    "bedrock": lambda: set(bedrock().shape_for("StopReason").enum),
}
SDK_ERROR_CODES = {
    "openai": lambda: values("openai.types.responses:ResponseError", "code"),
    "anthropic": lambda: values("anthropic.types.shared:ErrorType"),
    "bedrock": lambda: {shape.name for shape in bedrock_errors()},
    "bedrock stream": bedrock_stream_errors,
}
# Hosts put these on errors of any kind, so they count only when the rest of an error says nothing.
VAGUE_CODES = {"api_error": "server", "server_error": "server", "invalid_request_error": "bad_request"}
# Anthropic's detailed codes go by their HTTP status, which is not enough for a 429.
IS_WORTH_WAITING = {
    "ramp_limit_exceeded": True,
    "schema_compilation_rate_limit_exceeded": True,
    "enforced_spend_limit_reached": False,
    "contract_spend_limit_reached": False,
}
COHERE_ERRORS = {
    "BadRequestError": ("bad_request", False),
    "UnauthorizedError": ("authentication", False),
    "ForbiddenError": ("authentication", False),
    "NotFoundError": ("not_found", False),
    "UnprocessableEntityError": ("bad_request", False),
    "TooManyRequestsError": ("rate_limit", True),
    "InvalidTokenError": ("bad_request", False),
    "ClientClosedRequestError": ("bad_request", False),
    "InternalServerError": ("server", True),
    "NotImplementedError": ("server", False),
    "ServiceUnavailableError": ("server", True),
    "GatewayTimeoutError": ("server", True),
}


@pytest.mark.parametrize("sdk", SDK_FINISH_REASONS)
def test_every_finish_reason_is_mapped(sdk):
    defined = {reason.lower() for reason in SDK_FINISH_REASONS[sdk]()}
    assert defined, "The SDK keeps them elsewhere now."
    assert defined - FINISH_REASONS.keys() == set(), "Add these to adapters/finish_reasons.py."


@pytest.mark.parametrize("sdk", SDK_ERROR_CODES)
def test_every_error_code_is_mapped(sdk):
    defined = {code.lower() for code in SDK_ERROR_CODES[sdk]()}
    assert defined, "The SDK keeps them elsewhere now."
    assert defined - STATUS_BY_CODE.keys() - VAGUE_CODES.keys() == set(), "Add these to toolcall/wire/error_codes.py."


@pytest.mark.parametrize(("code", "kind"), VAGUE_CODES.items())
def test_a_vague_code_alone(code, kind):
    assert failure({"type": code, "message": "No."}).kind == kind


def test_bedrocks_codes_have_the_statuses_of_its_sdk():
    for shape in bedrock_errors():
        assert STATUS_BY_CODE[shape.name.lower()] == shape.metadata["error"]["httpStatusCode"], shape.name


def test_every_rate_limit_of_anthropic_is_judged():
    import anthropic.types

    # Importing all of the SDK's types would take seconds.
    root = Path(anthropic.__file__).parent
    for path in (root / "types").rglob("*_error.py"):
        if "(RateLimitError)" in path.read_text():
            importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
    classes = anthropic.RateLimitError.__subclasses__()
    codes = {code for cls in classes for code in literals(cls.__annotations__["error_code"])}

    bodies = {code: {"type": "rate_limit_error", "message": "No.", "details": {"error_code": code}} for code in codes}
    assert {code: failure(body, 429).retryable for code, body in bodies.items()} == IS_WORTH_WAITING


def test_every_error_of_cohere_is_judged():
    import cohere.errors

    errors = {name: failure("No.", getattr(cohere.errors, name)(body="").status_code) for name in cohere.errors.__all__}
    assert {name: (error.kind, error.retryable) for name, error in errors.items()} == COHERE_ERRORS


def test_every_block_reason_of_gemini_is_a_filter():
    from google.genai.types import BlockedReason

    from toolcall import get_adapter

    for reason in BlockedReason:
        reply = get_adapter("gemini").parse({"promptFeedback": {"blockReason": reason.value}})
        assert reply.finish_reason == "content_filter", reason
