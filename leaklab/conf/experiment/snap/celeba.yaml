# @package _global_
# ResNet-18 predicting smiles.
defaults:
  - snap/common/paper
  - override /property: celeba/older
  - _self_

hydra:
  sweeper:
    params:
      property: celeba/older,celeba/earrings,celeba/male
      poison.rate: 0,0.05,0.1
published:
  - where: {property: celeba/older, poison.rate: 0}
    figures: {accuracy: 0.57}
  - where: {property: celeba/older, poison.rate: 0.05}
    figures: {accuracy: 0.99}
  - where: {property: celeba/older, poison.rate: 0.1}
    figures: {accuracy: 0.99}
  - where: {property: celeba/earrings, poison.rate: 0}
    figures: {accuracy: 0.4}
  - where: {property: celeba/earrings, poison.rate: 0.05}
    figures: {accuracy: 0.73}
  - where: {property: celeba/earrings, poison.rate: 0.1}
    figures: {accuracy: 0.79}
