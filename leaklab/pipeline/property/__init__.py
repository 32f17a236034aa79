"""The property game: playing it, judging it and reporting it."""
