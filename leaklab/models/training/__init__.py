"""Training many networks at once through Lightning, on all cores."""
