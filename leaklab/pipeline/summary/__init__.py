"""`leaklab-summary`: the jobs under a folder as one table and one page."""
