correctness:
  _target_: leaklab.attacks.membership.correctness.Correctness
