# @package _global_
# What all GP-MIA sweeps share. shift.kind=none is the matched version, and the privacy result.
hydra:
  mode: MULTIRUN
