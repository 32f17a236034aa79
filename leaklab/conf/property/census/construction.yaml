# @package _global_
defaults:
  - override /dataset: census
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: industry=Construction
  t0: 0.02
  t1: 0.07
  rate: 0.006
  source: unconfirmed
