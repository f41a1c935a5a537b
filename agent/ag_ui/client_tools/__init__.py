"""Tools that a client declares, and runs itself."""
