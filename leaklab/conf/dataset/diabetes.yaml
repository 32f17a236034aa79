_target_: leaklab.data.diabetes.Diabetes
