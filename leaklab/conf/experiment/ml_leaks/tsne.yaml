# @package _global_
# Fig. 8: the attack's features of several data sets in one t-SNE plane.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_1
  - override /dataset: location
  - _self_

keep_features: true
hydra:
  sweeper:
    params:
      dataset: cifar100,news,mnist,purchase_10
