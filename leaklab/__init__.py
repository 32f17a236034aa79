"""Measure what a trained model gives away about its training data."""

__version__ = "0.1.0"
