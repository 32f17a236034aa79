snap:
  _target_: leaklab.attacks.property.snap.Snap
  queries: 1000
  rule: median # or gaussian
  subproperty: false
