rounding:
  _target_: leaklab.defenses.rounding.Rounding
  digits: 2
