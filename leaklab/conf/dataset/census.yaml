_target_: leaklab.data.named.census.Census
path: null
