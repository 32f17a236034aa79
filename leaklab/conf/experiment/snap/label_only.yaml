# @package _global_
# Table 3: labels only, at the rate that theory picks.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - override /adversary: snap_label_only
  - override /defense: label_only
  - _self_

hydra:
  sweeper:
    params:
      property: adult/private,adult/white_male,census/black,census/female
published:
  - where: {property: census/black, adversary: snap_label_only}
    figures: {accuracy: 1.0}
  - where: {property: census/female, adversary: snap_label_only}
    figures: {accuracy: 0.98}
  - where: {property: adult/private, adversary: snap_label_only}
    figures: {accuracy: 0.94}
  - where: {property: adult/white_male, adversary: snap_label_only}
    figures: {accuracy: 0.95}
