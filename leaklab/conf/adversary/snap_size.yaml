snap_size:
  _target_: leaklab.attacks.property.snap_size.SnapSize
  queries: 2000
  halvings: 8
  shadows: 2 # per halving
