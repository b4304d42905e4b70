"""Codes from k-means, and which of them mean silence."""
