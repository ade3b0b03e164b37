"""The text of attached files. It may import `utf8`, `markup`, `limits` and `_base`.

`formats` tells a file by its content, and runs its parser in the `sandbox`. The other files are
those parsers, and only the sandbox's process imports them. To add one, add a row to `formats`.
"""
