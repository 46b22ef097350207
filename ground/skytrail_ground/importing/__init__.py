"""`skytrail import`: a shoot from memory cards and flight folders."""
