_target_: leaklab.data.named.adult.Adult
path: null
