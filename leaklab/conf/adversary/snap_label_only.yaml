snap_label_only:
  _target_: leaklab.attacks.property.snap_label_only.SnapLabelOnly
  queries: 1000
  planner: centred # or authors
  subproperty: true
  calibrate: null # on poisoned shadows; by default only if you name the rate
