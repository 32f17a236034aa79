wbc:
  _target_: leaklab.attacks.membership.tokens.wbc.Wbc
