"""From files and frames to coded columns."""
