"""The three-stage GAM: group lasso, adaptive group lasso, then smooths by REML."""
