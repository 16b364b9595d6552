"""The integer linear programs, solved by SCIP."""
