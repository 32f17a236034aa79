# @package _global_
# What poison costs the target's F1. The paper reports up to 8% for large properties.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - _self_

hydra:
  sweeper:
    params:
      property: adult/white_male,adult/female_sales
      poison.rate: 0,0.006,0.02,0.05,0.1
