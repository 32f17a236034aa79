# @package _global_
# Half of those non-members lie nearer to the members.
defaults:
  - gp_mia/common/paper
  - override /dataset: clusters
  - override /target: mlp
  - override /adversary: gp_mia
  - _self_

split:
  members: 1000
target:
  hidden: [32]
hydra:
  sweeper:
    params:
      shift.kind: none,near
