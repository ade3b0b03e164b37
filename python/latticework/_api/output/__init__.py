"""Writing opened messages out: as files, as a table, and as their attachments."""
