# @package _global_
# A regressor. The paper reports none.
defaults:
  - gp_mia/common/paper
  - override /dataset: diabetes
  - override /target: mlp_regressor
  - override /adversary: gp_mia
  - _self_

split:
  members: 221
hydra:
  sweeper:
    params:
      shift.kind: none,noise
