# @package _global_
defaults:
  - override /dataset: adult
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: race=White & sex=Male
  sub: marital_status=Never-married
  t0: 0.15
  t1: 0.3
  rate: 0.05
  source: from the SNAP authors' code
