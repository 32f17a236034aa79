max_tpr: 0.05
fpr: 0.01
member_share: 0.01 # among those whom an attacker tries; only for the precision
