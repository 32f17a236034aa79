# @package _global_
# Fig. 4b: medium properties. The paper reports over 0.9 at 0.6%.
defaults:
  - snap/common/paper
  - override /property: adult/female_sales
  - _self_

hydra:
  sweeper:
    params:
      property: adult/female_sales,adult/male_divorced,census/bachelors,census/construction
      poison.rate: 0,0.001,0.002,0.004,0.006,0.01
published:
  - where: {property: adult/female_sales, poison.rate: 0.004}
    figures: {accuracy: 0.96}
