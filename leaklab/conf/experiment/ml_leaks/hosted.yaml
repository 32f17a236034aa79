# @package _global_
# The hosted service, played by local targets whose type the attacker is not told.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: [ml_leaks_1, ml_leaks_combining]
  - override /dataset: location
  - _self_

adversary:
  ml_leaks_1:
    shadow: mlp
hydra:
  sweeper:
    params:
      dataset: location,purchase
      target: mlp,forest,logistic
published:
  - where: {dataset: purchase, adversary: ml_leaks_1}
    figures: {macro_precision: 0.9, macro_recall: 0.89}
  - where: {dataset: location, adversary: ml_leaks_1}
    figures: {macro_precision: 0.89, macro_recall: 0.86}
