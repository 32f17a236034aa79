loss:
  _target_: leaklab.attacks.membership.loss.Loss
