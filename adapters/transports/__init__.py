"""The only code that does I/O: one module for each vendor SDK."""
