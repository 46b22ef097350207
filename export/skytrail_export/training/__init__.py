"""Training and tuning the detector on the windows that it sees in flight."""
