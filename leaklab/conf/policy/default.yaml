max_tpr: 0.05
fpr: 0.01
max_group_tpr: null # for each class and report.by group; 0.2 with the values above
release: null # file or answers; by default file, where you give the model itself
basis: null # model or recipe; by default recipe, where the hold-out is absent or too small
member_share: 0.01 # among those whom an attacker tries; only for the precision
