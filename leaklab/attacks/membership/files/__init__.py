"""Attacks on what a model's file holds, and not on its answers."""
