# @package _global_
# Table 4: the size of medium properties.
defaults:
  - snap/common/paper
  - override /property: adult/female_sales
  - override /adversary: snap_size
  - _self_

game:
  targets: 1
poison:
  rate: 0.01
hydra:
  sweeper:
    params:
      property: adult/female_sales,adult/male_divorced,census/bachelors,census/construction
      game.share: 0.035,0.1
published:
  - where: {property: census/bachelors, game.share: 0.1}
    figures: {estimate: 0.104}
