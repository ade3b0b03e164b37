"""Writes small files in Outlook's three formats, by Microsoft's MS-OXMSG, MS-OXTNEF and MS-PST.

An item is a dict of MAPI properties, each a str, bytes or an int. The keys "to" and "files" hold
lists of more such dicts, and in a file, "item" holds an attached message.
"""

import itertools
import struct
import zlib
from datetime import UTC, datetime

SUBJECT, SENT, BODY, RTF, HTML, MESSAGE_ID = 0x0037, 0x0039, 0x1000, 0x1009, 0x1013, 0x1035
CLASS, SENDER_NAME, SENDER_ADDRESS, HEADERS = 0x001A, 0x0C1A, 0x0C1F, 0x007D
NAME, ADDRESS, ROLE, DATA, METHOD, FILE_NAME = 0x3001, 0x3003, 0x0C15, 0x3701, 0x3705, 0x3707


def item(subject, body, files=(), more=None):
    sent = datetime(2021, 3, 4, 9, 30, tzinfo=UTC) - datetime(1601, 1, 1, tzinfo=UTC)
    return {
        CLASS: "IPM.Note",
        SUBJECT: subject,
        BODY: body,
        SENT: int(sent.total_seconds()) * 10**7,
        SENDER_NAME: "Night Desk",
        SENDER_ADDRESS: "desk@example.com",
        "to": [
            {NAME: "Sales", ADDRESS: "sales@example.org", ROLE: 1},
            {NAME: "Audit", ADDRESS: "audit@example.net", ROLE: 2},
        ],
        "files": list(files),
    } | (more or {})


def file(name, content):
    if isinstance(content, dict):
        return {NAME: name, METHOD: 5, "item": content}
    return {FILE_NAME: name, METHOD: 1, DATA: content}


def _typed(properties):
    """Yield the number, the type and the bytes of each property."""
    for tag in sorted(x for x in properties if isinstance(x, int)):
        value = properties[tag]
        if isinstance(value, int):
            yield (tag, 0x40, struct.pack("<Q", value)) if tag == SENT else (tag, 3, _u32(value))
        elif isinstance(value, str):
            yield tag, 0x1F, value.encode("utf-16-le")
        else:
            yield tag, 0x102, value


def _u32(*values):
    return struct.pack(f"<{len(values)}I", *values)


def _padded(data, size, filler=b"\0"):
    return data + filler * (-len(data) % size)


# Compound files, and MSG

_END, _NONE = 0xFFFFFFFE, 0xFFFFFFFF


class _Sectors:
    def __init__(self, size):
        self.size, self.data, self.chains = size, b"", []

    def add(self, data):
        first, count = len(self.chains), -(-len(data) // self.size)
        self.data += _padded(data, self.size)
        self.chains += [*range(first + 1, first + count), _END][:count]
        return first if count else _END


def compound_file(tree):
    """Return a compound file. A storage is a dict by name, and a stream is bytes."""
    large, small, entries = _Sectors(512), _Sectors(64), []

    def enter(name, content):
        entries.append(entry := {"name": name, "right": _NONE, "child": _NONE, "place": (0, 0)})
        entry |= {"number": len(entries) - 1, "type": 1 if isinstance(content, dict) else 2}
        if isinstance(content, bytes):
            entry["place"] = (large if len(content) >= 4096 else small).add(content), len(content)
            return entry
        order = sorted(content, key=lambda x: (len(x), x.upper()))
        children = [enter(x, content[x]) for x in order]
        entry["child"] = children[0]["number"] if children else _NONE
        for left, right in itertools.pairwise(children):
            left["right"] = right["number"]
        return entry

    enter("Root Entry", tree).update(type=5, place=(large.add(small.data), len(small.data)))
    small_table = _padded(_u32(*small.chains), 512, b"\xff")
    small_start = large.add(small_table)
    directory = large.add(
        b"".join(
            struct.pack(
                "<64sHBB3I36xIQ",
                *(x["name"].encode("utf-16-le"), 2 * len(x["name"]) + 2, x["type"], 1),
                *(_NONE, x["right"], x["child"], *x["place"]),
            )
            for x in entries
        )
    )
    tables = range(len(large.chains), len(large.chains) + len(large.chains) // 127 + 1)
    head = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H10x", 62, 3, 0xFFFE, 9, 6)
    head += _u32(len(tables), directory, 0, 4096, small_start, len(small_table) // 512, _END, 0)
    table = _u32(*large.chains, *[0xFFFFFFFD] * len(tables)).ljust(512 * len(tables), b"\xff")
    return (head + _u32(*tables)).ljust(512, b"\xff") + large.data + table


def _storage(properties, head_bytes):
    storage, fixed = {}, bytes(head_bytes)
    for tag, kind, data in _typed(properties):
        if kind not in (3, 0x40):
            storage[f"__substg1.0_{tag:04X}{kind:04X}"], data = data, _u32(len(data))
        fixed += struct.pack("<HHI8s", kind, tag, 6, data)
    for key, name in (("to", "recip"), ("files", "attach")):
        for number, inner in enumerate(properties.get(key, ())):
            storage[f"__{name}_version1.0_#{number:08X}"] = _storage(inner, 8)
    if "item" in properties:
        storage["__substg1.0_3701000D"] = _storage(properties["item"], 24)
    return storage | {"__properties_version1.0": fixed}


def msg(properties):
    return compound_file(_storage(properties, 32))


# TNEF


def _attribute(level, number, data):
    return struct.pack(f"<BII{len(data)}sH", level, number, len(data), data, sum(data) % 65536)


def _tnef_properties(properties):
    listed = [
        struct.pack("<HH", kind, tag)
        + (data if kind in (3, 0x40) else _u32(1, len(data)) + _padded(data, 4))
        for tag, kind, data in _typed(properties)
    ]
    return _u32(len(listed)) + b"".join(listed)


def winmail(properties):
    data = _u32(0x223E9F78) + b"\1\0" + _attribute(1, 0x89006, _u32(0x10000))
    data += _attribute(1, 0x69007, _u32(1252, 0))
    data += _attribute(1, 0x69003, _tnef_properties(properties))
    for one in properties["files"]:
        data += _attribute(2, 0x69002, bytes(14)) + _attribute(2, 0x18010, b"SHORT~1.DAT\0")
        data += _attribute(2, 0x6800F, one[DATA])
        data += _attribute(2, 0x69005, _tnef_properties({FILE_NAME: one[FILE_NAME]}))
    return data


def stored_rtf(rtf):
    """Return RTF as the property holds it, with no compression."""
    return _u32(len(rtf) + 12, len(rtf)) + b"MELA" + _u32(0) + rtf


# PST

_ROW_ID = 0x67F2


def _crc(data):
    return zlib.crc32(data, 0xFFFFFFFF) ^ 0xFFFFFFFF


def _signature(offset, number):
    return ((offset ^ number) >> 16 ^ offset ^ number) & 0xFFFF


class _Heap(list):
    def add(self, data):
        self.append(data)
        return len(self) << 5

    def cell(self, kind, data):
        return data if kind == 3 else _u32(self.add(data) if data else 0)

    def tree(self, key_bytes, value_bytes, records):
        root = self.add(records) if records else 0
        return self.add(struct.pack("<4BI", 0xB5, key_bytes, value_bytes, 0, root))

    def block(self, client, root):
        ends = list(itertools.accumulate(map(len, self), initial=12))
        items = _padded(b"".join(self), 2)
        head = struct.pack("<HBBI4x", 12 + len(items), 0xEC, client, root)
        return head + items + struct.pack(f"<HH{len(ends)}H", len(self), 0, *ends)


def _property_context(typed):
    heap = _Heap()
    records = b"".join(struct.pack("<HH", x, kind) + heap.cell(kind, y) for x, kind, y in typed)
    return heap.block(0xBC, heap.tree(2, 6, records))


def _table_context(rows):
    """Return a table. All its rows have the same properties."""
    heap = _Heap()
    typed = [sorted(_typed(row), key=lambda x: x[0] != _ROW_ID) for row in rows]
    columns = [(tag, kind) for tag, kind, _ in typed[0]] if rows else [(_ROW_ID, 3)]
    width, marks = 4 * len(columns), b"\xff" * -(-len(columns) // 8)
    cells = [b"".join(heap.cell(kind, x) for _, kind, x in row) + marks for row in typed]
    index = heap.tree(4, 4, b"".join(_u32(row[_ROW_ID], n) for n, row in enumerate(rows)))
    head = struct.pack("<BB4H", 0x7C, len(columns), width, width, width, width + len(marks))
    head += _u32(index, heap.add(b"".join(cells)) if rows else 0, 0)
    for n, (tag, kind) in sorted(enumerate(columns), key=lambda x: x[1]):
        head += struct.pack("<HHHBB", kind, tag, 4 * n, 4, n)
    return heap.block(0x7C, heap.add(head))


class _Store:
    def __init__(self):
        self.data, self.blocks, self.nodes = bytearray(0x4800), [], []
        self.numbers = itertools.count(0x400)

    def node_id(self, kind):
        return next(self.numbers) << 5 | kind

    def block(self, data, is_internal=False):
        number, at = next(self.numbers) << 2 | 2 * is_internal, len(self.data)
        self.blocks.append((number, struct.pack("<QQHH4x", number, at, len(data), 2)))
        self.data += data + bytes(-(len(data) + 16) % 64)
        self.data += struct.pack("<HHIQ", len(data), _signature(at, number), _crc(data), number)
        return number

    def node(self, number, parent, data, below=0):
        self.nodes.append((number, struct.pack("<QQQI4x", number, data, below, parent)))

    def subnodes(self, entries):
        listed = b"".join(struct.pack("<QQQ", *one) for one in sorted(entries))
        return self.block(struct.pack("<BBH4x", 2, 0, len(entries)) + listed, True)

    def attachment(self, properties):
        typed, below = list(_typed(properties)), 0
        if "item" in properties:
            below = self.subnodes([(inner := self.node_id(4), *self.message(properties["item"]))])
            typed = sorted([*typed, (DATA, 0x0D, _u32(inner, 0))])
        return self.node_id(5), self.block(_property_context(typed)), below

    def message(self, properties):
        people = [one | {_ROW_ID: n} for n, one in enumerate(properties["to"])]
        below = [self.attachment(one) for one in properties["files"]]
        if below:
            below.append((0x671, self.block(_table_context([{_ROW_ID: x[0]} for x in below])), 0))
        below.append((0x692, self.block(_table_context(people)), 0))
        return self.block(_property_context(_typed(properties))), self.subnodes(below)

    def folder(self, number, parent, name, content):
        """`content` is a list of items, or a dict of folders by name."""
        self.node(number, parent, self.block(_property_context(_typed({NAME: name}))))
        folders, items = [], []
        for inner, held in content.items() if isinstance(content, dict) else ():
            folders.append({_ROW_ID: self.node_id(2)})
            self.folder(folders[-1][_ROW_ID], number, inner, held)
        for one in content if isinstance(content, list) else ():
            items.append({_ROW_ID: self.node_id(4)})
            self.node(items[-1][_ROW_ID], number, *self.message(one))
        for step, rows in ((11, folders), (12, items), (13, [])):
            self.node(number + step, 0, self.block(_table_context(rows)))

    def index(self, entries, kind, level=0):
        """Write a B-tree, and return the reference to its root."""
        size, pages, entries = len(entries[0][1]), [], sorted(entries)
        for first in range(0, len(entries), 488 // size):
            some = entries[first : first + 488 // size]
            self.data += bytes(-len(self.data) % 512)
            number, at = next(self.numbers), len(self.data)
            page = b"".join(entry for _, entry in some).ljust(488, b"\0")
            page += struct.pack("<4B4x", len(some), 488 // size, size, level)
            trailer = kind, kind, _signature(at, number), _crc(page), number
            self.data += page + struct.pack("<BBHIQ", *trailer)
            pages.append((some[0][0], struct.pack("<QQQ", some[0][0], number, at)))
        return pages[0][1][8:] if len(pages) == 1 else self.index(pages, kind, level + 1)


def pst(folders):
    """Return a PST file in Unicode. A property may have about 3,000 bytes."""
    store = _Store()
    store.node(0x21, 0, store.block(_property_context(_typed({NAME: "Personal Folders"}))))
    store.folder(0x122, 0x122, "", folders)
    roots = store.index(store.nodes, 0x81) + store.index(store.blocks, 0x80)
    head = b"SM" + struct.pack("<HHBB", 23, 19, 1, 1) + bytes(164)
    head += struct.pack("<4x4Q", len(store.data), 0x4400, 0, 0) + roots + bytes(8)
    head += b"\xff" * 256 + b"\x80\0\0\0" + struct.pack("<Q", next(store.numbers) << 2)
    store.data[: 12 + len(head)] = b"!BDN" + _u32(_crc(head[:471])) + head + _u32(_crc(head))
    return bytes(store.data)
