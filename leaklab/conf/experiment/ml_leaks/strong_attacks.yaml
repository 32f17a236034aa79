# @package _global_
# Not in the paper: does each defense survive LiRA and RMIA?
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: [ml_leaks_1, lira, rmia]
  - override /dataset: location
  - _self_

hydra:
  sweeper:
    params:
      defense: none,dropout,stacking,l2,top_k,rounding,label_only
