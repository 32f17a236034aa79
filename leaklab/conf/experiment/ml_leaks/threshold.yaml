# @package _global_
# Figs. 10 and 11: the share of probes above adversary 3's threshold.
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
      adversary.ml_leaks_3.top_share: 0.01,0.05,0.1,0.2,0.3,0.5,0.7,0.9
