_target_: leaklab.models.sklearn_recipes.Forest
trees: 100
max_depth: null
min_samples_leaf: 1
