"""What a library calls during a run. The calls are recorded, to check that it did all of the work."""

# The stream has over 3,000 deltas. A library may skip a few, such as those that end inside an escape.
LEAST_PREVIEWS = 2000

additions = []
preview_lengths = []


def add(a: int, b: int) -> int:
    """Add two integers."""
    additions.append([a, b])
    return a + b


async def async_add(a: int, b: int) -> int:
    """Add two integers."""
    return add(a, b)


def preview(arguments):
    """Read the partial arguments of a streamed call, as a user interface would."""
    preview_lengths.append(len(arguments.get("body", "")))


def saw_progress(shows_open_strings):
    """Return whether the arguments were read all along the stream, and grew if the library can show that."""
    if shows_open_strings:
        return len(set(preview_lengths)) >= LEAST_PREVIEWS
    return len(preview_lengths) >= LEAST_PREVIEWS


def reset():
    additions.clear()
    preview_lengths.clear()
