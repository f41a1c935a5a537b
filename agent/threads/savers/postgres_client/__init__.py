"""The connections, locks and threads behind `PostgresSaver`. Most of these modules need the `postgres` extra."""
