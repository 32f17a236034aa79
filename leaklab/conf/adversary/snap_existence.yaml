snap_existence:
  _target_: leaklab.attacks.property.snap_existence.SnapExistence
  queries: 100
  rule: median # or gaussian
  subproperty: false
