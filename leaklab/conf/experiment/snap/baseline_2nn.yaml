# @package _global_
# Fig. 7: the same on 2NN. At 2% the paper reports over 0.96 for SNAP.
defaults:
  - snap/common/paper
  - override /property: census/black
  - override /adversary: [snap, mahloujifar]
  - _self_

game:
  rows: 1500
hydra:
  sweeper:
    params:
      property: census/black,census/female
      poison.rate: 0.01,0.02,0.03,0.05
