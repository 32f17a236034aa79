_target_: leaklab.data.named.bank.Bank
path: null
