# @package _global_
# Table 9, on Adult.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - override /target: snap_3nn
  - override /defense: dp_sgd
  - _self_

hydra:
  sweeper:
    params:
      defense.dp_sgd.epsilon: 8,4,2,1
published:
  - where: {defense.dp_sgd.epsilon: 1}
    figures: {accuracy: 0.75, subgroup_f1: 0.07}
