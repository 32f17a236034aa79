"""From Hydra's config to checked objects."""
