"""What a model can have a curve of."""
