# @package _global_
# Deeper targets.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - _self_

hydra:
  sweeper:
    params:
      target: snap_1nn,snap_2nn,snap_3nn,snap_4nn,snap_5nn,snap_6nn
      poison.rate: 0.002,0.02
      property: adult/white_male,adult/female_sales
