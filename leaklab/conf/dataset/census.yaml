_target_: leaklab.data.census.Census
path: null
