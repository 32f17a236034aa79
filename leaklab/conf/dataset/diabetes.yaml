_target_: leaklab.data.named.diabetes.Diabetes
