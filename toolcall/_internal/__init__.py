"""JSON and concurrency helpers that every package shares. None of it is public."""
