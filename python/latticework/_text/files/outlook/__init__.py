"""The formats that hold Outlook's items. Each gives a `mapi.Item`, which becomes MIME."""
