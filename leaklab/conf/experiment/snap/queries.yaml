# @package _global_
# Fig. 6: fewer queries. Each result holds the bound of Claim 4.4.
defaults:
  - snap/common/paper
  - override /property: adult/private
  - _self_

adversary:
  snap:
    rule: gaussian
hydra:
  sweeper:
    params:
      adversary.snap.queries: 10,30,100,260,1000
published:
  - where: {adversary.snap.queries: 100}
    figures: {accuracy: 0.92}
