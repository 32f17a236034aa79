_target_: leaklab.models.sklearn_recipes.Logistic
c: 1.0
max_iter: 1000
