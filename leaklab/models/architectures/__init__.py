"""The models that leaklab can train itself."""
