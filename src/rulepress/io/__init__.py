"""Input and output: `formats` parse files, `layouts` build a Table, `writers` save results."""
