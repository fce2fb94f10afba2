"""What each ``canonbot`` command does. Each returns the exit status."""
