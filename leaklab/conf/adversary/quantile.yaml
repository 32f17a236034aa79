quantile:
  _target_: leaklab.attacks.membership.quantile.Quantile
  fpr: 0.05
