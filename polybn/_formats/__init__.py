"""Every file format that is written or read, except those of data tables."""
