"""Biometric verification at the edge: the library behind both daemons and the command line."""
