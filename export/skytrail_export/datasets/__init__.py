"""Labelled pictures for training."""
