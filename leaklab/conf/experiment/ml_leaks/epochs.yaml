# @package _global_
# Fig. 3: leakage against the number of epochs.
defaults:
  - ml_leaks/common/paper
  - override /target: ml_leaks
  - override /adversary: ml_leaks_1
  - override /dataset: location
  - _self_

hydra:
  sweeper:
    params:
      dataset: location,purchase
      target.epochs: 10,20,30,40,50,60,70,80,90,100
