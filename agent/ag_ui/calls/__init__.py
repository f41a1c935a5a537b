"""What has become of each tool call, as a thread's events say. A result's wording is never read."""
