"""Text classifiers and causal language models from transformers."""
