"""Divergences between non-negative arrays. The public names are exported by `infogeo`."""
