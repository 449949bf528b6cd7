"""Holds libtenon_minimal.so. Tenon imports this package as it starts, so keep that cheap."""
