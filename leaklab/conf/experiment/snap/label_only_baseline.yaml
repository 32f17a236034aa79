# @package _global_
# Table 3: the baseline at each of the paper's four rates.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - override /adversary: mahloujifar
  - override /defense: label_only
  - _self_

game:
  rows: 1500
hydra:
  sweeper:
    params:
      property: adult/private,adult/white_male,census/black,census/female
      poison.rate: 0.011,0.037,0.045,0.057
published:
  - where: {property: census/black, poison.rate: 0.037}
    figures: {accuracy: 0.97}
  - where: {property: census/female, poison.rate: 0.045}
    figures: {accuracy: 0.7}
  - where: {property: adult/private, poison.rate: 0.011}
    figures: {accuracy: 0.56}
  - where: {property: adult/white_male, poison.rate: 0.057}
    figures: {accuracy: 0.65}
