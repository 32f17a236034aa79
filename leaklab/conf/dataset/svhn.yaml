_target_: leaklab.data.named.svhn.Svhn
path: null
