# @package _global_
# The mode that is told no members, for comparison with other attacks.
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
      adversary.gp_mia.mode: audit,shadow
