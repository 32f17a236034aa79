# @package _global_
# Dropout against adversaries 1 and 3, and what it does to accuracy (Fig. 15).
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: [ml_leaks_1, ml_leaks_3, lira]
  - override /dataset: location
  - _self_

hydra:
  sweeper:
    params:
      dataset: adult,cifar10,cifar100,face,location,mnist,news,purchase_2,purchase_10,purchase_20,purchase_50,purchase
      defense: none,dropout
published:
  - where: {dataset: cifar100, adversary: ml_leaks_1, defense: none}
    figures: {macro_precision: 0.95, macro_recall: 0.95}
  - where: {dataset: purchase, adversary: ml_leaks_1, defense: none}
    figures: {macro_precision: 0.89, macro_recall: 0.86}
  - where: {dataset: location, adversary: ml_leaks_1, defense: none}
    figures: {macro_precision: 0.88, macro_recall: 0.86}
  - where: {dataset: news, adversary: ml_leaks_1, defense: none}
    figures: {macro_precision: 0.88, macro_recall: 0.86}
  - where: {dataset: cifar100, defense: dropout, adversary: ml_leaks_1}
    figures: {macro_precision: 0.61, macro_recall: 0.6}
  - where: {dataset: purchase, defense: dropout, adversary: ml_leaks_1}
    figures: {macro_precision: 0.64, macro_recall: 0.63}
  - where: {dataset: cifar100, defense: none}
    figures: {test_accuracy: 0.22}
  - where: {dataset: cifar100, defense: dropout}
    figures: {test_accuracy: 0.21}
  - where: {dataset: purchase_50, defense: none}
    figures: {test_accuracy: 0.72}
  - where: {dataset: purchase_50, defense: dropout}
    figures: {test_accuracy: 0.83}
