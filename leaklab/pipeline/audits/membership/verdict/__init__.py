"""From attacks' scores to pass, fail or inconclusive."""
