snap_calibrated:
  _target_: leaklab.attacks.property.snap_calibrated.SnapCalibrated
  queries: 1000 # half of them are controls
  control_weight: 0.5
