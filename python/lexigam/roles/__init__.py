"""From a table as it comes to the arguments of a `TextGAM`: roles, notations and the family."""
