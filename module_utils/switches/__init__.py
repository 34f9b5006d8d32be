"""PFC, ECN and DCB on switches. All of it runs on the controller."""
