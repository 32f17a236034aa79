# @package _global_
# Fewer shadows. The count is over both worlds.
defaults:
  - snap/common/paper
  - override /property: census/black
  - _self_

hydra:
  sweeper:
    params:
      shadows.count: 2,4,6,8
published:
  - where: {shadows.count: 4}
    figures: {accuracy: 0.96}
