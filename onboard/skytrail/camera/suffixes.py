"""The names by which footage is told from other files in a folder, in lower case."""

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".3gp", ".mkv", ".webm", ".avi", ".wmv"),
    *(".mts", ".m2ts", ".ts", ".mpg", ".mpeg", ".mxf"),
)
