"""One file with all that an install downloads, for a site with no internet."""
