_target_: leaklab.data.named.purchase.Purchase
path: null
classes: 100
