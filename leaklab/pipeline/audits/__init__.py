"""The kinds of audit, one package each."""
