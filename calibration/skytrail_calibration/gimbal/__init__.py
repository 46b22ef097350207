"""Calibrating the camera against its gimbal: the turn between them, and the latency."""
