"""Local search over networks whose families are scored on demand."""
