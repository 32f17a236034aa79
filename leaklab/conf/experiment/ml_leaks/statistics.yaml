# @package _global_
# Fig. 9: adversary 3 with each statistic.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_3
  - override /dataset: location
  - _self_

hydra:
  sweeper:
    params:
      dataset: adult,cifar10,cifar100,face,location,mnist,news,purchase_2,purchase_10,purchase_20,purchase_50,purchase
      adversary.ml_leaks_3.statistic: maximum,deviation,entropy
