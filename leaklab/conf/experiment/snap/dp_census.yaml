# @package _global_
# Table 9: DP-Adam protects rows, not shares.
defaults:
  - snap/common/paper
  - override /property: census/black
  - override /target: snap_4nn
  - override /defense: dp_sgd
  - _self_

hydra:
  sweeper:
    params:
      defense.dp_sgd.epsilon: 8,4,2,1
published:
  - where: {defense.dp_sgd.epsilon: 1}
    figures: {accuracy: 0.98}
