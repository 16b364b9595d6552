"""Graphs and prior knowledge about them. Nothing here knows of data or scores."""
