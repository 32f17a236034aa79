# @package _global_
# Fig. 17: the grid of dropout rates.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_1
  - override /defense: dropout
  - override /dataset: purchase
  - _self_

hydra:
  sweeper:
    params:
      defense.dropout.input_rate: 0,0.25,0.5,0.75
      defense.dropout.hidden_rate: 0,0.25,0.5,0.75
published:
  - where: {dataset: purchase, defense.dropout.input_rate: 0.75, defense.dropout.hidden_rate: 0.75}
    figures: {macro_precision: 0.53, macro_recall: 0.53}
  - where: {dataset: purchase, defense.dropout.input_rate: 0.5, defense.dropout.hidden_rate: 0.5}
    figures: {macro_precision: 0.64, macro_recall: 0.63}
