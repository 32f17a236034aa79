"""The published and generated data sets, one module each."""
