# @package _global_
# Size estimation with ten times the poison.
defaults:
  - snap/common/paper
  - override /property: census/black
  - override /adversary: snap_size
  - _self_

game:
  targets: 1
  share: 0.102
hydra:
  sweeper:
    params:
      poison.rate: 0.01,0.1
