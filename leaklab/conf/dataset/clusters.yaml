# Synthetic.
_target_: leaklab.data.named.clusters.Clusters
rows: 2000
features: 20
distance: 3.0
