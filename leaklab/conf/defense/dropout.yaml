dropout:
  _target_: leaklab.defenses.dropout.Dropout
  rate: 0.5
  input_rate: null
  hidden_rate: null
