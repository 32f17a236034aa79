"""Adapters for users' own models."""
