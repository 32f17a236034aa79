_target_: leaklab.data.named.location.Location
path: null
