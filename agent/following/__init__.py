"""Following a run from its stored log, in any process."""
