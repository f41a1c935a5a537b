"""One run of an agent: its steps, and how it recovers after a pause or a crash."""
