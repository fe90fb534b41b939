"""Held-out suites: their files, who may train with whom, and how one is built."""
