# @package _global_
defaults:
  - override /dataset: bank
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: poutcome=failure
  t0: 0.02
  t1: 0.08
  rate: 0.006
  source: leaklab's own choice
