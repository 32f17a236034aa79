"""Readers of the files that users keep their records in. Each gives a `Table`."""
