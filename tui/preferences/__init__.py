"""What a user can make their own: colours and keys."""
