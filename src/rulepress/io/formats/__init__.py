"""File formats: from bytes to a raw table, a stream of them, a document, or a controller's Table.

Each module that defines `READER`, a `base.FormatReader`, is a format. `registry` discovers it.
Discovery imports every public module here, so they import heavy libraries lazily.
"""
