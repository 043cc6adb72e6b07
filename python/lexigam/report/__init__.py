"""A fitted model for people to read: matplotlib figures, an HTML page and a notebook summary."""
