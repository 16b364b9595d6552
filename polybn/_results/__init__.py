"""The public result objects. Their methods delegate to the packages below."""
