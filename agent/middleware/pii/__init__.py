"""Finding and replacing personal data.

`middleware.py` decides what to filter. `messages.py` and `streams.py` take a whole message or a streamed reply apart
into texts, and `text.py` replaces the values in one text. `detectors.py` finds those values, and `vault.py` keeps the
ones that can be restored.
"""
