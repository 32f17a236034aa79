l2:
  _target_: leaklab.defenses.l2.L2
  strength: 0.005
