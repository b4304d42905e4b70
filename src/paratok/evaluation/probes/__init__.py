"""Measures that train a network on the tokens."""
