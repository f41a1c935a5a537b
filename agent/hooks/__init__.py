"""What middleware is written against: the hooks, their requests and the runtime."""
