"""Errors are read by what they mean. The bodies are written by hand, after the providers' documented forms."""

import pytest

from toolcall.wire import failure


@pytest.mark.parametrize(
    "message",
    [
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Input length 9000 exceeds the maximum allowed input length of 8192 tokens.",
        "Invalid request: Your request exceeded model token limit: 262144",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "prompt token count of 9000 exceeds the limit of 8192",
        "Prompt exceeds max length",
        "Input tokens exceed the configured limit of 272000 tokens.",
        "Range of input length should be [1, 30720]",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.",
        "Input length (9000) plus max_tokens (100) exceeds the model's context length (8192).",
        "Context size has been exceeded.",
        "The conversation is too long for this model.",
    ],
)
@pytest.mark.parametrize("status", [200, 400, 413, 500])
def test_wordings_of_an_overflow(message, status):
    assert failure({"error": {"message": message}}, status).kind == "context_overflow"


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens: 200000 > 128000, which is the maximum allowed number of output tokens",
        "max_tokens=9000 cannot be greater than max_model_len=8192.",
        "max_tokens exceeds the model's token limit of 8192",
        "too many tokens: max tokens must be less than or equal to 4096",
        "messages.0.content.1: image exceeds 5 MB maximum",
        "Invalid 'messages[2].tool_calls[0].id': string too long. Expected a string with maximum length 40.",
        "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64.",
        "Invalid 'tools': array too long. Expected an array with maximum length 128.",
    ],
)
def test_another_limit_is_not_an_overflow(message):
    assert failure({"error": {"message": message}}, 400).kind == "bad_request"


@pytest.mark.parametrize(
    ("error", "kind", "retryable"),
    [
        ({"code": "bio_policy"}, "bad_request", False),
        ({"code": "data_residency_mismatch"}, "bad_request", False),
        ({"code": "image_file_not_found"}, "bad_request", False),
        ({"code": "empty_image_file", "type": "server_error"}, "bad_request", False),
        ({"code": "novel_policy"}, "bad_request", False),
        ({"code": "vector_store_timeout"}, "server", True),
        ({"code": "rate_limit_exceeded", "type": "invalid_request_error"}, "rate_limit", True),
        ({"type": "billing_error"}, "bad_request", False),
        ({"type": "overloaded_error", "message": "The validation service is busy."}, "server", True),
        ({"type": "rate_limit_error", "details": {"error_code": "contract_spend_limit_reached"}}, "rate_limit", False),
        ({"status": "FAILED_PRECONDITION"}, "bad_request", False),
        ({"type": "resourceNotFoundException"}, "not_found", False),
        ({"type": "modelStreamErrorException"}, "server", True),
    ],
)
def test_an_error_inside_a_200(error, kind, retryable):
    found = failure({"error": {"message": "No.", **error}})
    assert found.kind == kind
    assert found.retryable is retryable


def quota(name):
    return {"message": "Quota exceeded.", "details": [{"violations": [{"quotaId": name}]}]}


@pytest.mark.parametrize(
    ("status", "error", "retryable"),
    [
        (429, quota("GenerateRequestsPerDayPerProjectPerModel"), False),
        (429, quota("GenerateRequestsPerMinutePerProjectPerModel"), True),
        (429, {"type": "exceeded_current_quota_error"}, False),
        (429, {"code": "project_spend_limit_exceeded"}, False),
        (429, {"message": "Request too large for gpt on tokens per min (TPM): Limit 30000, Requested 50000."}, False),
        (429, {"message": "This would exceed your rate limit of 30,000 input tokens per minute."}, True),
        (498, {"code": "capacity_exceeded"}, True),
        (501, {}, False),
    ],
)
def test_whether_waiting_helps(status, error, retryable):
    assert failure({"error": error}, status).retryable is retryable
