# @package _global_
# Fig. 4a: large properties. The paper reports over 0.9 at 5%.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - _self_

hydra:
  sweeper:
    params:
      property: adult/private,adult/white_male,census/black,census/female
      poison.rate: 0,0.01,0.03,0.05,0.1
