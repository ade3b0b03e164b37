"""The revocable HIBE that its paper measures, to compare with `rhibe`."""
