"""The membership game: playing it, judging it and reporting it."""
