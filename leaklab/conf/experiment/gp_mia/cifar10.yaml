# @package _global_
# One probability per data set, from groups of ten images.
defaults:
  - gp_mia/common/paper
  - override /dataset: cifar10
  - override /target: cnn
  - override /adversary: gp_mia
  - _self_

split:
  max_members: 10000
target:
  epochs: 20
shift:
  dataset:
    name: svhn
adversary:
  gp_mia:
    group_size: 10
hydra:
  sweeper:
    params:
      shift.kind: none,augmented,interpolated,foreign
published:
  - where: {shift.kind: none}
    figures: {member_probability: 0.93, non_member_probability: 0.84}
  - where: {shift.kind: augmented}
    figures: {non_member_probability: 0.04}
  - where: {shift.kind: interpolated}
    figures: {non_member_probability: 0.37}
  - where: {shift.kind: foreign}
    figures: {non_member_probability: 0.04}
