ml_leaks_3:
  _target_: leaklab.attacks.membership.ml_leaks.adversary_3.MlLeaks3
  statistic: maximum # or deviation, entropy
  probes: auto # or uniform, coins, auxiliary, marginals
  probe_count: 1000
  top_share: 0.1
