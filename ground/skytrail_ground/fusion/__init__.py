"""From the rays of several cameras to the athlete's line in 3D, split into runs."""
