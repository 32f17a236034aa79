_target_: leaklab.data.bank.Bank
path: null
