"""What `reseal` needs in order to carry an archive's messages and marks into a new one."""
