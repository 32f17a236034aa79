"""Architectures, training recipes, and what can be measured on a trained model."""
