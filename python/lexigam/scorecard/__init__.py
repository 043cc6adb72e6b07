"""A model small enough to file: words, bands and levels, each with its points."""
