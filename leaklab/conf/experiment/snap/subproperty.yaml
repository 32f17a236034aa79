# @package _global_
# Fig. 4c: poisoning a sub-property. The paper reports about 0.9 at 1.5%.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - _self_

adversary:
  snap:
    subproperty: true
hydra:
  sweeper:
    params:
      property: adult/private,adult/white_male,census/black,census/female
      poison.rate: 0,0.005,0.01,0.015,0.03
