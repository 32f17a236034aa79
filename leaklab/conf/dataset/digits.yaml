_target_: leaklab.data.digits.Digits
