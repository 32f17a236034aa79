stacking:
  _target_: leaklab.defenses.stacking.Stacking
  trees: 100
