"""The GAM. Imports point left: `data`, `terms`, `model`, `reading`, `fitting`."""
