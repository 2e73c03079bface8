"""Line-based formats, with one token or one sentence on each line."""
