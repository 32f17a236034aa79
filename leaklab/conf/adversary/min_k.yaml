min_k:
  _target_: leaklab.attacks.membership.tokens.min_k.MinK
  share: 0.2
