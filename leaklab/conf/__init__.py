"""Hydra's config groups, and the typed schema of a job."""

from omegaconf import OmegaConf

OmegaConf.register_new_resolver(
    "leaklab.either", lambda given, default: default if given is None else given, replace=True
)
