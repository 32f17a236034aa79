# @package _global_
# Transfer to the hosted service, played by local targets of hidden type.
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
      dataset: location,purchase
      adversary.ml_leaks_2.dataset.name: location,purchase
      target: mlp,forest,logistic
published:
  - where: {dataset: purchase, adversary.ml_leaks_2.dataset.name: location}
    figures: {macro_precision: 0.8, macro_recall: 0.78}
  - where: {dataset: location, adversary.ml_leaks_2.dataset.name: purchase}
    figures: {macro_precision: 0.87, macro_recall: 0.82}
