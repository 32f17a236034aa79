meta:
  _target_: leaklab.attacks.membership.meta.Meta
  examples: 100000
  epochs: 8
