"""Pure functions from facts and settings to what each host gets."""
