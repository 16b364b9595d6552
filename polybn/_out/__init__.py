"""What is made from a result: fitted models, exports, comparisons, pictures and reports."""
