# @package _global_
# What all SNAP sweeps share. Each of them chooses the groups and the axes.
game:
  trials: 5
hydra:
  mode: MULTIRUN
