"""One small adapter for each peer. A benchmark whose peer is not installed is skipped."""
