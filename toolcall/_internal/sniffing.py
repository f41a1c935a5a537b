"""Keeping the name of the caller's async library out of our threads."""

import sys


def forget_async_library() -> None:
    """Clear that name in the current context, which must be a copy that was made for another thread.

    `anyio.run` leaves it in sniffio's context variable. Code that inherited it would take the caller's loop for its
    own: it could start none, or would use trio's calls on an asyncio loop. AnyIO's own threads clear it too.
    """
    # sniffio is no dependency, and nothing has set the variable unless it has been imported.
    variable = getattr(sys.modules.get("sniffio"), "current_async_library_cvar", None)
    if variable is not None:
        variable.set(None)
