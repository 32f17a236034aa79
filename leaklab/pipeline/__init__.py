"""Entry points, games, the shadow cache, metrics, tracking and reports."""
