"""The progressive stream: one small file, of which any prefix that holds the first chunk is a model.

docs/stream.md gives its layout. `frames`, `pieces`, `columns` and `reader` are all that a player needs;
the other modules decide what to send, and in which order.
"""
