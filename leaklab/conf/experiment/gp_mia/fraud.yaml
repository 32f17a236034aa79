# @package _global_
# Card fraud. How the paper made its non-members is unknown.
defaults:
  - gp_mia/common/paper
  - override /dataset: fraud
  - override /target: mlp
  - override /adversary: gp_mia
  - _self_

split:
  max_members: 10000
hydra:
  sweeper:
    params:
      shift.kind: none,noise
published:
  - where: {shift.kind: noise}
    figures: {auc: 0.959, aupr: 0.961, tpr_at_fpr_0.01: 0.6, member_probability: 0.81, non_member_probability: 0.25}
