# @package _global_
# The same on the language model.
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
      adversary.gp_mia.families: common,gradient,ntk,[common,gradient],[common,gradient,ntk]
