# @package _global_
# Bank Marketing, with properties of our own choice.
defaults:
  - snap/common/paper
  - override /property: bank/may
  - _self_

hydra:
  sweeper:
    params:
      property: bank/may,bank/married,bank/telephone,bank/failed_before
      poison.rate: 0,0.006,0.02,0.05
