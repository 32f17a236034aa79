_target_: leaklab.data.location.Location
path: null
