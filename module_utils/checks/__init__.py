"""One file for each subject: what to read on a node, and how to judge it."""
