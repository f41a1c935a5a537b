"""Where threads are stored: memory, SQLite or PostgreSQL."""
