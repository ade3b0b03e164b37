"""What is particular to the lines of a log: stack traces, named columns and missing years."""
