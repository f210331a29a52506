"""One module for each command. Each runs the stages and returns a typed result."""
