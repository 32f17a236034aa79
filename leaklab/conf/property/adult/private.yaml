# @package _global_
defaults:
  - override /dataset: adult
  - override /target: snap_2nn
  - override /adversary: snap

property:
  where: workclass=Private
  t0: 0.2
  t1: 0.4
  rate: 0.05
  source: from the SNAP paper; that it used Adult is unconfirmed
