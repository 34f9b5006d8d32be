"""Reading and changing one node as a whole."""
