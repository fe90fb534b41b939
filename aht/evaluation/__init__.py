"""Held-out scores, intervals and reports."""
