_target_: leaklab.models.architectures.scikit_learn.Forest
trees: 100
max_depth: null
min_samples_leaf: 1
