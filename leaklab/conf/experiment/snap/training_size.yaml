# @package _global_
# Fig. 5: smaller training sets.
defaults:
  - snap/common/paper
  - override /property: census/black
  - _self_

hydra:
  sweeper:
    params:
      game.rows: 1000,3000,10000,30000
      poison.rate: 0.01,0.05
