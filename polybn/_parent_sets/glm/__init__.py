"""Compiled linear and logistic regressions for the score `glm`."""
