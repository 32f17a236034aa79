# @package _global_
# What all ML-Leaks sweeps share. Each of them chooses the groups and the axes.
split:
  max_members: 10520
hydra:
  mode: MULTIRUN
