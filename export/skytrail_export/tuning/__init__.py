"""Tuning with few trials: the CHOA-EVOL samplers, shared studies, and the `tune` commands."""
