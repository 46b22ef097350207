"""Calibrating one lens from pictures of a board."""

PLOT_SUFFIX = ".residuals.png"
