# @package _global_
defaults:
  - override /dataset: bank
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: marital=married
  t0: 0.25
  t1: 0.5
  rate: 0.05
  source: leaklab's own choice
