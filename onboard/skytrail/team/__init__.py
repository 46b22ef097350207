"""Tracks every athlete in the picture, frame by frame."""
