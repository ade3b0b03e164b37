"""Following a file as it grows, through rotation and restarts."""
