"""From coded data to the table of families."""
