# @package _global_
defaults:
  - override /dataset: census
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: sex=Female
  t0: 0.3
  t1: 0.5
  rate: 0.05
  source: from the SNAP paper
