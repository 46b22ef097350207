"""A freestyle race in a pool, seen by a fixed camera.

North runs down the pool from the start wall, east across it from lane 1, and down from the water.
"""

from skytrail_hil.pool.race import Race

__all__ = ["Race"]
