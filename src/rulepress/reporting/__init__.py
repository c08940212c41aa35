"""The HTML report. `page` renders it; each module of `sections` supplies one template's values."""
