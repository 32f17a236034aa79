# @package _global_
# Figs. 1 and 2: each job's report draws predicted against observed logits.
defaults:
  - snap/common/paper
  - override /property: adult/female_sales
  - _self_

hydra:
  sweeper:
    params:
      poison.rate: 0,0.002,0.006,0.02,0.05
