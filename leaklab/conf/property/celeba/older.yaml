# @package _global_
defaults:
  - override /dataset: celeba
  - override /target: resnet18
  - override /adversary: snap

property:
  where: Young=no
  t0: 0.25
  t1: 0.6
  rate: 0.05
  source: the property is from the SNAP paper, and its shares are unconfirmed
