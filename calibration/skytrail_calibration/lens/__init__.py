"""Calibrating one lens from pictures of a board."""
