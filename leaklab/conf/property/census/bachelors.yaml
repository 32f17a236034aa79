# @package _global_
defaults:
  - override /dataset: census
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: education=Bachelors degree(BA AB BS)
  t0: 0.02
  t1: 0.08
  rate: 0.006
  source: the property is from the SNAP paper, and its shares are unconfirmed
