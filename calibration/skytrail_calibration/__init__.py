"""Lenses, rigs, clocks and the gimbal."""
