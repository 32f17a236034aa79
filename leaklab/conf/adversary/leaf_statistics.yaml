leaf_statistics:
  _target_: leaklab.attacks.membership.files.leaf_statistics.attack.LeafStatistics
