_target_: leaklab.data.purchase.Purchase
path: null
classes: 100
