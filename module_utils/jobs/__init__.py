"""A job's supervisor and its directory on a node."""
