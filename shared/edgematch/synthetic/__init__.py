"""Simulated people for demos and tests. Figures from them are never accuracy figures."""
