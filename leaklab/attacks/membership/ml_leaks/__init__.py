"""The adversaries of ML-Leaks (Salem et al., 2019), and Shokri et al.'s before them."""
