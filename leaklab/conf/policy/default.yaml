max_tpr: 0.05
fpr: 0.01
max_group_tpr: null # for each class and report.by group; 0.2 with the values above
member_share: 0.01 # among those whom an attacker tries; only for the precision
