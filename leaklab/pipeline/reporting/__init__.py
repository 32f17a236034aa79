"""What all reports share: pages, plots, wording and the console."""
