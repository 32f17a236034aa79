reference:
  _target_: leaklab.attacks.membership.tokens.reference.Reference
