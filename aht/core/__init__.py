"""Protocols, network specifications and noise: what every other layer builds on."""
