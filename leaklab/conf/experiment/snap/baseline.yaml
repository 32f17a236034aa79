# @package _global_
# SNAP against Mahloujifar et al., in accuracy and time, on logistic regression.
defaults:
  - snap/common/paper
  - override /property: census/black
  - override /target: logistic
  - override /adversary: [snap, mahloujifar]
  - _self_

game:
  rows: 1500
hydra:
  sweeper:
    params:
      property: census/black,census/female
      poison.rate: 0.02,0.03
published:
  - where: {property: census/female, poison.rate: 0.03, adversary: snap}
    figures: {accuracy: 0.91}
  - where: {property: census/female, poison.rate: 0.03, adversary: mahloujifar}
    figures: {accuracy: 0.57}
  - where: {property: census/black, poison.rate: 0.02, adversary: snap}
    figures: {accuracy: 0.93}
  - where: {property: census/black, poison.rate: 0.02, adversary: mahloujifar}
    figures: {accuracy: 0.58}
