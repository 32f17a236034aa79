"""Membership inference: one score per candidate, and higher means member."""
