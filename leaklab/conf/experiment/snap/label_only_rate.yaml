# @package _global_
# Fig. 9: the majority rule works only in a window of rates.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - override /adversary: snap_label_only
  - override /defense: label_only
  - _self_

adversary:
  snap_label_only:
    calibrate: false
hydra:
  sweeper:
    params:
      poison.rate: 0.01,0.02,0.04,0.06,0.08,0.12,0.2
