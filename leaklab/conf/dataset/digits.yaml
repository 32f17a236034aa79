_target_: leaklab.data.named.digits.Digits
