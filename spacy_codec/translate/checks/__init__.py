"""What makes a reply doubtful: wrappers, copies, another language, or other numbers."""
