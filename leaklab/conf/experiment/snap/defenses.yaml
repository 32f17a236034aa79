# @package _global_
# The two defenses that the paper only proposes.
defaults:
  - snap/common/paper
  - override /property: adult/female_sales
  - _self_

hydra:
  sweeper:
    params:
      defense: none,query_budget,poison_filter
