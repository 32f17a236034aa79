label_only:
  _target_: leaklab.defenses.label_only.LabelOnly
