"""The provider's side of each wire: what it refuses (`rules`), and how it writes a reply (`replies`).

These are pure functions, with no I/O. Nothing here uses the request builders or the parsers, so that each side can
judge the other. The rules come from vendors' SDKs, documentation and users' reports, not from trials against the live
services.
"""

from .http import HOSTS, content_type, frames, route
from .wires import (
    WIRES,
    before_end,
    error_headers,
    overflow_message,
    refusal_status,
    render,
    render_error,
    violations,
)

__all__ = [
    "HOSTS",
    "WIRES",
    "before_end",
    "content_type",
    "error_headers",
    "frames",
    "overflow_message",
    "refusal_status",
    "render",
    "render_error",
    "route",
    "violations",
]
