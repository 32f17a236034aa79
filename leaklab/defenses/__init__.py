"""Defenses: each turns a training recipe into another."""
