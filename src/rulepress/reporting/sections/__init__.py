"""The sections of the page. Each module has the template of the same name."""
