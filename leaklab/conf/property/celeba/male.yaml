# @package _global_
defaults:
  - override /dataset: celeba
  - override /target: resnet18
  - override /adversary: snap

property:
  where: Male=yes
  t0: 0.3
  t1: 0.7
  rate: 0.05
  source: from the SNAP paper
