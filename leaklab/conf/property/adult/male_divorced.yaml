# @package _global_
defaults:
  - override /dataset: adult
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: sex=Male & marital_status=Divorced
  t0: 0.01
  t1: 0.05
  rate: 0.006
  source: from the SNAP authors' code
