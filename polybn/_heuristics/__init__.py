"""Good networks, with no proof."""
