"""Local cuts: any inequality that holds for the DAGs on a few variables, found where a point leaves their polytope."""
