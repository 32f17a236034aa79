# @package _global_
defaults:
  - override /dataset: bank
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: contact=telephone
  t0: 0.01
  t1: 0.06
  rate: 0.006
  source: leaklab's own choice
