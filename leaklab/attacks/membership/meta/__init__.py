"""`meta`, an attack that is learned on the shadows."""
