_target_: leaklab.data.named.fraud.Fraud
path: null
