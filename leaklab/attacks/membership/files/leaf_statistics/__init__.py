"""The counts, weights and values in a tree's leaves, as equations on membership."""
