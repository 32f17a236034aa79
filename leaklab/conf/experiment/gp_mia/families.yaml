# @package _global_
# The ablation of feature families.
defaults:
  - gp_mia/common/paper
  - override /dataset: location
  - override /target: mlp
  - override /adversary: gp_mia
  - _self_

hydra:
  sweeper:
    params:
      shift.kind: none,noise
      adversary.gp_mia.families: common,gradient,ntk,[common,gradient],[common,gradient,ntk]
