"""Links the detections of a whole recording into tracks, knowing what comes later."""
