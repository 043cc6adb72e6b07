"""The scikit-learn estimators, which join `gam` and `report` to the user's data."""
