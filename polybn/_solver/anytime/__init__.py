"""The anytime search: the best network that can be found without enumerating the families."""
