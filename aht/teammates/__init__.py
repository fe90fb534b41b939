"""Scripted teammates, and the sets that are held out for evaluation."""
