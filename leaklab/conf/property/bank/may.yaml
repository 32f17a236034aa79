# @package _global_
defaults:
  - override /dataset: bank
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: month=may
  t0: 0.1
  t1: 0.25
  rate: 0.05
  source: leaklab's own choice
