# Synthetic.
_target_: leaklab.data.named.purchase.Baskets
classes: 100
rows: 20000
items: 600
