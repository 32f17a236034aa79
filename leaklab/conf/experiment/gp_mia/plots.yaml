# @package _global_
# Each job's report draws PCA, t-SNE and the probabilities.
defaults:
  - gp_mia/common/paper
  - override /dataset: fraud
  - override /target: mlp
  - override /adversary: gp_mia
  - _self_

keep_features: true
split:
  max_members: 10000
hydra:
  sweeper:
    params:
      shift.kind: none,noise
