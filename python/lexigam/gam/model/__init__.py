"""What a fit leaves behind, and its saved form."""
