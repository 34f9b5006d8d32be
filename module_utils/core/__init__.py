"""Errors, commands, files and redaction, for every other layer."""
