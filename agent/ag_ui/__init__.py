"""An agent behind a front end, over the AG-UI protocol. Needs the `ag-ui` extra."""

try:
    import ag_ui.core  # noqa: F401
    import starlette  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"toolcall.agent.ag_ui needs the 'ag-ui' extra ({error}). "
        "In a checkout of toolcall, run: pip install '.[ag-ui]'"
    ) from error

from .app import create_app
from .events import astream_events, stream_events
from .interrupts import resume_command

__all__ = ["astream_events", "create_app", "resume_command", "stream_events"]
