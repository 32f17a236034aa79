"""Looking inside a trained model, as someone could who holds its file."""
