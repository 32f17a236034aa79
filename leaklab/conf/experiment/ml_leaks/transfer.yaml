# @package _global_
# Fig. 7: every shadow data set against every target data set.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_2
  - override /dataset: location
  - _self_

adversary:
  ml_leaks_2:
    dataset:
      path: ${oc.select:dataset.path,null}
hydra:
  sweeper:
    params:
      dataset: adult,cifar10,cifar100,face,location,mnist,news,purchase_2,purchase_10,purchase_20,purchase_50,purchase
      adversary.ml_leaks_2.dataset.name: adult,cifar10,cifar100,face,location,mnist,news,purchase_2,purchase_10,purchase_20,purchase_50,purchase
published:
  - where: {dataset: cifar100, adversary.ml_leaks_2.dataset.name: face}
    figures: {macro_precision: 0.95, macro_recall: 0.95}
  - where: {dataset: cifar100, adversary.ml_leaks_2.dataset.name: news}
    figures: {macro_precision: 0.94, macro_recall: 0.93}
  - where: {dataset: news, adversary.ml_leaks_2.dataset.name: purchase_10}
    figures: {macro_precision: 0.93, macro_recall: 0.92}
