# @package _global_
defaults:
  - override /dataset: cifar10_animals
  - override /target: resnet18
  - override /adversary: snap

property:
  where: object=frog
  t0: 0.02
  t1: 0.1
  rate: 0.02
  source: leaklab's own choice
