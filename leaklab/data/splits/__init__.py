"""Ways to divide the data: members and non-members, property worlds, and shifts."""
