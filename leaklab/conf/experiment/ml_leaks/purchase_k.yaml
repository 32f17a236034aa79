# @package _global_
# Adversary 1 on every Purchase-k. Offline, add dataset=baskets for synthetic data.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_1
  - override /dataset: purchase
  - _self_

hydra:
  sweeper:
    params:
      dataset.classes: 2,10,20,50,100
published:
  - where: {dataset: purchase, dataset.classes: 100}
    figures: {macro_precision: 0.89, macro_recall: 0.86}
