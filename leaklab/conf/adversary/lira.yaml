lira:
  _target_: leaklab.attacks.membership.lira.Lira
  mode: online # or offline
  variance: auto # or pooled, per_record
  signal: auto # or log_odds, arcsine
