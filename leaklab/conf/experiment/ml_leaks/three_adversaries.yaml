# @package _global_
# Fig. 12: the three adversaries together. Adversary 2's shadow learns Location.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: [ml_leaks_1, ml_leaks_2, ml_leaks_3]
  - override /dataset: location
  - _self_

adversary:
  ml_leaks_2:
    dataset:
      path: ${oc.select:dataset.path,null}
      name: location
hydra:
  sweeper:
    params:
      dataset: adult,cifar10,cifar100,face,location,mnist,news,purchase_2,purchase_10,purchase_20,purchase_50,purchase
published:
  - where: {dataset: cifar100, adversary: ml_leaks_1}
    figures: {macro_precision: 0.95, macro_recall: 0.95}
  - where: {dataset: purchase, adversary: ml_leaks_1}
    figures: {macro_precision: 0.89, macro_recall: 0.86}
  - where: {dataset: location, adversary: ml_leaks_1}
    figures: {macro_precision: 0.88, macro_recall: 0.86}
  - where: {dataset: news, adversary: ml_leaks_1}
    figures: {macro_precision: 0.88, macro_recall: 0.86}
