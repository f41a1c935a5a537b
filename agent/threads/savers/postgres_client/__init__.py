"""The connections, locks and threads behind `PostgresSaver` and `PostgresStore`. Most need the `postgres` extra."""
