# @package _global_
# Fig. 4: how many probabilities the attack model needs.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_1
  - override /dataset: location
  - _self_

hydra:
  sweeper:
    params:
      dataset: cifar100,location,mnist,news
      adversary.ml_leaks_1.probabilities: 1,2,3,5,10
