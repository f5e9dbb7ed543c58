"""From an item to its requests, and from the recorded replies to its row.

Nothing here opens a connection, reads the environment or writes a file, so the qa pack, a preview and
an audit all get the same result from the same evidence.
"""
