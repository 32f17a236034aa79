_target_: leaklab.data.named.celeba.CelebA
path: null
label: Smiling
size: 64
rows: 40000 # of 202,599
