"""What the layers hand each other: data, and what follows from it alone."""
