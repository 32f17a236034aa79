"""Training rows and rare values that a model keeps as they are."""
