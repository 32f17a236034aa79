_target_: leaklab.data.svhn.Svhn
path: null
