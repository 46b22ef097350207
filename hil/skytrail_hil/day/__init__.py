"""A simulated day of training, as memory cards and flight folders, with noisy true boxes for pictures."""
