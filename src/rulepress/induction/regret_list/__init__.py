"""Decision lists that minimize regret plus a penalty for each symbol."""
