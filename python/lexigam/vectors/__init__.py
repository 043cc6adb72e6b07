"""Word vectors, and similarities between vectors."""
