"""The coach's report: one HTML file with the line, the video, charts and tables."""
