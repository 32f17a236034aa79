meta:
  _target_: leaklab.attacks.membership.meta.attack.Meta
  examples: 100000
  epochs: 8
