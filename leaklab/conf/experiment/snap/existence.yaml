# @package _global_
# Fig. 4d: property existence. The paper reports over 0.95 with 8 rows.
defaults:
  - snap/common/paper
  - override /property: adult/germany
  - _self_

hydra:
  sweeper:
    params:
      property: adult/germany,adult/protective_services,census/cuban
      poison.count: 0,2,4,8
