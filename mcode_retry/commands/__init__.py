"""One module for each command. Each returns a frozen result and prints nothing."""
