# @package _global_
defaults:
  - override /dataset: census
  - override /target: snap_2nn
  - override /adversary: snap_existence

property:
  where: hispanic_origin=Cuban
  t0: 0
  t1: 0.002
  count: 8
  source: unconfirmed
