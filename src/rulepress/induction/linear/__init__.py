"""Decision lists whose conditions and numeric actions are sparse linear forms."""
