# @package _global_
# Fig. 5: more shadows.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_1
  - override /dataset: location
  - _self_

hydra:
  sweeper:
    params:
      dataset: adult,location,purchase_50,purchase
      adversary.ml_leaks_1.shadows: 1,2,3,4,5,6,7,8,9,10
