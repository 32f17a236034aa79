"""Property inference: poison the training data, then guess a property's share of it."""
