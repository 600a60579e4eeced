"""Data and independent judges that several test modules share."""
