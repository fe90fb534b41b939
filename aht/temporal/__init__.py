"""Learners for temporal objectives. Importing one registers it."""
