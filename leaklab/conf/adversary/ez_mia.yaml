ez_mia:
  _target_: leaklab.attacks.membership.tokens.ez_mia.EzMia
