# @package _global_
# Table II: the combining attack against a shadow of the target's own type.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: [ml_leaks_combining, ml_leaks_1]
  - override /dataset: purchase
  - _self_

hydra:
  sweeper:
    params:
      target: mlp,forest,logistic
published:
  - where: {dataset: purchase, target: forest, adversary: ml_leaks_combining}
    figures: {macro_precision: 0.94, macro_recall: 0.93}
  - where: {dataset: purchase, target: forest, adversary: ml_leaks_1}
    figures: {macro_precision: 1.0, macro_recall: 1.0}
