# @package _global_
defaults:
  - override /dataset: adult
  - override /target: snap_2nn
  - override /adversary: snap_existence

property:
  where: occupation=Protective-serv
  t0: 0
  t1: 0.0005
  count: 8
  source: unconfirmed
