# @package _global_
# A shadow with half or double the target's parameters.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_1
  - override /dataset: purchase
  - _self_

adversary:
  ml_leaks_1:
    shadow:
      hidden: 128
hydra:
  sweeper:
    params:
      adversary.ml_leaks_1.shadow.hidden: 64,128,256
published:
  - where: {dataset: purchase, adversary.ml_leaks_1.shadow.hidden: 64}
    figures: {macro_precision: 0.86, macro_recall: 0.83}
  - where: {dataset: purchase, adversary.ml_leaks_1.shadow.hidden: 128}
    figures: {macro_precision: 0.89, macro_recall: 0.86}
  - where: {dataset: purchase, adversary.ml_leaks_1.shadow.hidden: 256}
    figures: {macro_precision: 0.82, macro_recall: 0.8}
