"""A file for each kind of source. They may import `source`, `lines`, `clutter`, `logs`, `tables`.

To add a kind, write the functions that `source.SourceKind` describes, and add a row to
`known_kinds`. A kind may build on another, as a table does on a log.
"""
