"""The page of `latticework review`. It calls the public API, and nothing beneath that.

`page_server` listens, `guard` admits each request, and `endpoints` answers it. `static/` is the
page itself, which needs no build and no library. It puts a message's text only into text nodes.
"""
