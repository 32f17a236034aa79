# @package _global_
# Table 5: the size of large properties.
defaults:
  - snap/common/paper
  - override /property: adult/white_male
  - override /adversary: snap_size
  - _self_

game:
  targets: 1
hydra:
  sweeper:
    params:
      property: adult/private,adult/white_male,census/black,census/female
      game.share: 0.2,0.521
published:
  - where: {property: census/female, game.share: 0.521}
    figures: {estimate: 0.5}
