"""The asv suite. `python -m bench` runs it and prints the ratios."""
