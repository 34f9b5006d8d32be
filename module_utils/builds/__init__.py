"""Fetching, building and installing software."""
