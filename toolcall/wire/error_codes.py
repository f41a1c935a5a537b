"""What providers' error codes and wordings mean. Codes are in lower case, and patterns are searched in lower case."""

from ..errors import ErrorKind

KIND_BY_STATUS: dict[int, ErrorKind] = {
    401: "authentication",
    403: "authentication",
    404: "not_found",
    408: "connection",
    409: "server",
    424: "server",
    429: "rate_limit",
}
# The server will never support the request.
PERMANENT_STATUSES = (501, 505)

# An error inside a 200 has no status of its own. These are the statuses that its code stands for.
_OPENAI = {
    "vector_store_timeout": 504,
    "rate_limit_exceeded": 429,
    "invalid_prompt": 400,
    "data_residency_mismatch": 400,
    "bio_policy": 400,
    "misalignment_policy_violation": 400,
    "invalid_image": 400,
    "invalid_image_format": 400,
    "invalid_base64_image": 400,
    "invalid_image_url": 400,
    "invalid_image_mode": 400,
    "image_too_large": 400,
    "image_too_small": 400,
    "image_parse_error": 400,
    "image_content_policy_violation": 400,
    "image_file_too_large": 400,
    "image_file_not_found": 400,
    "unsupported_image_media_type": 400,
    "empty_image_file": 400,
    "failed_to_download_image": 400,
}
_ANTHROPIC = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "conflict_error": 409,
    "memory_path_conflict_error": 400,
    "memory_precondition_failed_error": 412,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}
_GOOGLE = {
    "invalid_argument": 400,
    "failed_precondition": 400,
    "out_of_range": 400,
    "unauthenticated": 401,
    "permission_denied": 403,
    "not_found": 404,
    "resource_exhausted": 429,
    "unimplemented": 501,
    "unavailable": 503,
    "deadline_exceeded": 504,
}
_BEDROCK = {
    "validationexception": 400,
    "servicequotaexceededexception": 400,
    "accessdeniedexception": 403,
    "resourcenotfoundexception": 404,
    "modeltimeoutexception": 408,
    "modelerrorexception": 424,
    "modelstreamerrorexception": 424,
    "throttlingexception": 429,
    "modelnotreadyexception": 429,
    "internalserverexception": 500,
    "serviceunavailableexception": 503,
}
STATUS_BY_CODE = _OPENAI | _ANTHROPIC | _GOOGLE | _BEDROCK

# For an error inside a 200 whose code is unknown, or is one that hosts put on errors of any kind:
# `api_error`, `server_error` and `invalid_request_error`.
KIND_BY_WORDS: tuple[tuple[str, ErrorKind], ...] = (
    (r"rate.?limit|resource_exhausted|throttl|insufficient_quota|too many requests", "rate_limit"),
    (r"authentication|permission|unauthenticated|unauthorized|access.?denied|invalid_api_key", "authentication"),
    (r"not_found", "not_found"),
    (r"invalid_(request|argument|prompt|image)|bad.?request|validation|request_too_large|billing", "bad_request"),
    (r"policy.violation|_policy\b|content.?filter|data_inspection_failed|unsupported_", "bad_request"),
)

BAD_KEY = r"api.?key.(is.)?(not.valid|invalid|expired)|(invalid|incorrect).(x-)?api.?key"
BAD_CALL = r"tool_use_failed|invalid.tool.generation|no.valid.(response|tool.call)|hallucinated"

# Limits that no short wait lifts.
PERMANENT_LIMITS = (
    r"insufficient.(quota|balance|credits)",
    r"credit.balance",
    r"exceeded_current_quota",  # Moonshot
    r"(spend|usage|billing_hard)_limit_(reached|exceeded)",
    r"reached your (specified )?(workspace )?api usage limits",  # Anthropic
    r"request too large for",  # OpenAI and Groq: this request alone is more than a minute's tokens.
    r"perdayper",  # The id of one of Google's daily quotas.
)

OVERFLOWS = (
    r"context.(length|size).(has been )?exceeded",
    r"context (window|limit)",
    r"exceeds? the (available )?context",
    r"exceed_context_size",
    r"max(imum)? (context|prompt) length",
    r"max_prompt_tokens_exceeded",
    r"(prompt|input|conversation).(is.|was.)?too.long",
    r"reduce the length of the messages",
    r"while limit is",
    r"input token count",
    r"input tokens exceed",
    r"too.many.(prompt.|input.)?tokens(?!: max.tokens)",
    r"range of input length",
    r"`inputs`( tokens \+| must have less than)",
)

# Any other wording of an overflow has one of each of these.
OVER = r"exceed|(longer|greater|larger|more) than|too (long|large|big)|not fit|overflow"
INPUT_LIMIT = (
    r"context.(length|size)|(input|prompt|sequence|model).(length|len\b|tokens?\b)|token.limit"
    r"|\b(input|prompt|messages|conversation)\b.{0,80}\b(tokens|max(imum)? length)\b"
)
# A shorter history does not help with the limit on one field or on a rate.
OTHER_LIMIT = (
    r"\b(image|file|schema|description|name|call_id|tool_call_id)\b|(string|array) too long"
    r"|rate.?limit|per (minute|day)"
)
# Nor does it with the limit on the reply, unless the input is counted too.
REPLY_LIMIT = r"max.?(completion.?|output.?|new.?)?tokens|(output|completion) tokens?|budget"
INPUT = r"\b(input|prompt|messages)\b(?! should)"
