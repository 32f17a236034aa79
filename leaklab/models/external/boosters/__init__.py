"""XGBoost, LightGBM and CatBoost: their estimators, their native boosters and their files."""
