"""Users' own models, with one module per format."""
