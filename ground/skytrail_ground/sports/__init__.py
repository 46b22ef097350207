"""What a coach reads from a line: speeds, turns, gates and splits, time won and lost, and halfpipe hits."""
