"""The user's rows, checked: columns, outcomes and their families."""
