poison_filter:
  _target_: leaklab.defenses.poison_filter.PoisonFilter
  share: 0.02
