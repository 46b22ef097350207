"""Everyone on the ground at once: an occupancy map from all views, and the k shortest paths through it."""
