_target_: leaklab.data.adult.Adult
path: null
