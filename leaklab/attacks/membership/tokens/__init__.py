"""Attacks on a language model that read each token's probability, and need no shadows."""
