"""Small ordered rule lists that give an acceptable action in every state."""
