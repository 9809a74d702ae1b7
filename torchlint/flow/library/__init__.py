"""What calls into libraries do: from the knowledge tables, or from a handler where a table cannot say it."""
