"""Named data sets, users' files, encoding and splits."""
