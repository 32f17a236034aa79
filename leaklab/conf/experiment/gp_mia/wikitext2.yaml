# @package _global_
# A small GPT-2. The shifted version replaces a tenth of the words.
defaults:
  - gp_mia/common/paper
  - override /dataset: wikitext2
  - override /target: gpt2_tiny
  - override /adversary: gp_mia
  - _self_

hydra:
  sweeper:
    params:
      shift.kind: none,noise
published:
  - where: {shift.kind: noise}
    figures: {auc: 1.0, aupr: 1.0, tpr_at_fpr_0.01: 1.0}
