query_budget:
  _target_: leaklab.defenses.query_budget.QueryBudget
  queries: 100
