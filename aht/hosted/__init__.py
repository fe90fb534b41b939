"""Ordinary Python code, as a game or as an agent, called from inside the collector."""
