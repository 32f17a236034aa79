"""Models with scikit-learn's interface, and their clones."""
