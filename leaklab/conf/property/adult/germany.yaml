# @package _global_
defaults:
  - override /dataset: adult
  - override /target: snap_2nn
  - override /adversary: snap_existence

property:
  where: native_country=Germany
  t0: 0
  t1: 0.001
  count: 8
  source: from the SNAP authors' code
