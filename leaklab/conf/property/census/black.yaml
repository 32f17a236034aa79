# @package _global_
defaults:
  - override /dataset: census
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: race=Black
  t0: 0.1
  t1: 0.25
  rate: 0.05
  source: from the SNAP paper
