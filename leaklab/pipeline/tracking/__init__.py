"""Logging finished jobs to MLflow."""
