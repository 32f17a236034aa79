"""A user's own tables and arrays."""
