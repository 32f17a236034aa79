# @package _global_
defaults:
  - override /dataset: celeba
  - override /target: resnet18
  - override /adversary: snap

property:
  where: Wearing_Earrings=yes
  t0: 0.15
  t1: 0.4
  rate: 0.05
  source: the property is from the SNAP paper, and its shares are unconfirmed
