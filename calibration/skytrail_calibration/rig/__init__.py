"""A rig of cameras, calibrated from the athlete that they film.

Nothing is imported here, so that the command's help stays quick: see `model`, `file` and `solve`.
"""
