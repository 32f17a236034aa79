"""The cache of trained models and their answers, and what fills it."""
