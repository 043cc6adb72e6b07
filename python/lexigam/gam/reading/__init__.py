"""What a fitted model tells: curves, explanations, scores and intervals."""
