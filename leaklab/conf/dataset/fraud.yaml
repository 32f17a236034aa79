_target_: leaklab.data.fraud.Fraud
path: null
