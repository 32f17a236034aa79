# @package _global_
# Fifteen large properties of our own choice. The paper's all exceed 0.93.
defaults:
  - snap/common/paper
  - override /property: adult/private
  - _self_

property:
  t0: 0.1
  t1: 0.25
  source: leaklab's own choice
hydra:
  sweeper:
    params:
      property.where: >-
        'sex=Female','sex=Male','race=White',
        'race=Black','workclass=Private','marital_status=Never-married',
        'marital_status=Divorced','marital_status=Married-civ-spouse','education=HS-grad',
        'education=Bachelors','occupation=Sales','occupation=Craft-repair',
        'relationship=Husband','relationship=Own-child','age=50..'
