"""The headers, MIME parts and HTML of mail. It may import `files`, `keywords` and below."""
