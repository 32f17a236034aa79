# @package _global_
# Each halving costs two shadows. Twelve buy a bracket of 0.016.
defaults:
  - snap/common/paper
  - override /property: adult/female_sales
  - override /adversary: snap_size
  - _self_

game:
  targets: 1
poison:
  rate: 0.01
hydra:
  sweeper:
    params:
      adversary.snap_size.halvings: 4,6,8,10
