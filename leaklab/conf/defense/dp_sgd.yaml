dp_sgd:
  _target_: leaklab.defenses.dp_sgd.DpSgd
  epsilon: 8.0
  delta: 1.0e-5
  clip: 1.0
