"""Blocks and their files, written from docs/formats.md with no product code."""

import hashlib
import json
import os
import struct
import zlib
from typing import NamedTuple

import numpy as np
import xxhash
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import mlkem, x25519
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from peks_oracle import SETS, Scheme, closed, labelled, payload

_RECORD = "<32sHHIIIIII4x"


class Member(NamedTuple):
    id: int
    position: int
    codes: list


class Block(NamedTuple):
    salt: bytes
    is_settled: bool
    sealed: int
    rows: list  # Each is c0, c1 and the tag.
    members: list
    word_list: bytes
    summaries: bytes


def padded(size):
    step = max(16, 2 ** (size.bit_length() - 5))
    return int(-(-size // step) * step)


def code(key, position):
    stream = Cipher(algorithms.ChaCha20(key, bytes(16)), None).encryptor()
    return int.from_bytes(stream.update(bytes(8 * position + 8))[-8:], "little")


def _stripe_sums(annex):
    stripes = (annex[at : at + 2**18] for at in range(0, len(annex), 2**18))
    return b"".join(struct.pack("<Q", xxhash.xxh3_64_intdigest(one)) for one in stripes)


class Reader:
    """The holder of NAME.key, with no passphrase, and NAME.pub."""

    def __init__(self, secret_file, public_file):
        secret, self.start = payload(secret_file)[1:], secret_file[10:12]
        [name] = [name for name, row in SETS.items() if row[0] == self.start[0]]
        self.seeds, self.key_id = secret[:96], secret_file[16:32]
        as_files = (closed(bytes(32) + x) for x in (secret[96:], payload(public_file)[1216:]))
        self.peks = Scheme(name, *as_files)

    def word_key(self, word):
        return labelled("word key", labelled("word root", self.seeds), word.encode())

    def blocks(self, data):
        """Parse a segment, a batch or a settlement of version 2, and check its annex and table."""
        assert data[8:10] == b"\2\0"
        count, table_size, _, annex_size = struct.unpack_from("<QQQQ", data, 32)
        annex_at = 64 + count * (self.peks.ring.n * self.peks.ring.width + 288)
        annex, table_at = data[annex_at:][:annex_size], annex_at + annex_size
        assert data[:-16].endswith(_stripe_sums(annex))
        assert (
            hashlib.blake2b(data[:64] + data[table_at:-16], digest_size=16).digest() == data[-16:]
        )
        rows = list(zip(*self.peks.parse_ciphertexts(data), strict=True)) if count else []
        table = data[table_at:][:table_size]
        columns_at = 8 + 64 * int.from_bytes(table[:8], "little")
        records = list(struct.iter_unpack(_RECORD, table[8:columns_at]))
        total = sum(record[6] for record in records)
        numbers = struct.unpack_from(f"<{2 * total}Q{total}I", table, columns_at)
        ids, ends, positions = (numbers[i * total :][:total] for i in range(3))
        codes = struct.unpack_from(f"<{ends[-1]}Q", annex)
        members = [
            Member(number, position, list(codes[start:end]))
            for number, position, start, end in zip(ids, positions, (0, *ends), ends, strict=False)
        ]
        lists, blocks = annex[8 * len(codes) :], []
        for salt, kind, rule, epoch, row_count, sealed, left, words, summaries in records:
            assert (rule, epoch) == (2, 0)
            parts = rows[:row_count], members[:left], lists[:words], lists[words:][:summaries]
            blocks.append(Block(salt, kind == 2, sealed, *parts))
            rows, members, lists = rows[row_count:], members[left:], lists[words + summaries :]
        assert (rows, members, lists) == ([], [], b"")
        return blocks

    def matching_rows(self, block, word, trapdoor):
        """The index and k of each row for a word. `trapdoor` is the payload of its trapdoor."""
        if not block.rows:
            return []
        ring, [t] = self.peks.ring, self.peks.ring.unpack(trapdoor[:-32])
        c0, c1 = (np.array([row[i] for row in block.rows]) for i in range(2))
        bits = abs((c1 / 256 - self.peks.every_256th(c0 * t) / ring.q) % 1 - 0.5) < 0.25
        return [
            (i, np.packbits(bits[i], bitorder="little").tobytes())
            for i, (_, digits, tag) in enumerate(block.rows)
            if self.peks.tag(bits[i], digits, word) == tag
        ]

    def key(self, block, word, trapdoor):
        if block.is_settled:
            return labelled("settled block key", block.salt, self.word_key(word))
        for index, k in self.matching_rows(block, word, trapdoor):
            return labelled("open block key", block.salt, k, block.rows[index][2])
        return None

    def hits(self, blocks, word, trapdoor):
        keys = [(block, self.key(block, word, trapdoor)) for block in blocks]
        return {
            x.id
            for one, key in keys
            if key
            for x in one.members
            if code(key, x.position) in x.codes
        }

    def words(self, block):
        """The padded size of a word list, and its words."""
        key = hpke.MLKEM768X25519PrivateKey(
            mlkem.MLKEM768PrivateKey.from_seed_bytes(self.seeds[:64]),
            x25519.X25519PrivateKey.from_private_bytes(self.seeds[64:]),
        )
        suite = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
        plain = suite.decrypt(
            block.word_list, key, b"latticework word list " + self.key_id + block.salt
        )
        return len(plain), zlib.decompress(plain).decode().split("\n")[:-1]

    def summaries(self, block):
        key = labelled("summaries key", labelled("word root", self.seeds), block.salt)
        lines = zlib.decompress(AESGCM(key).decrypt(bytes(12), block.summaries, None)).splitlines()
        return [line and json.loads(line) for line in lines]

    def settlement(self, messages, replaces):
        """The file that gives each id the keywords in a mapping, and says that none has notes."""
        salt, codes, ends = os.urandom(32), [], []
        for position, words in enumerate(messages.values()):
            keys = (labelled("settled block key", salt, self.word_key(word)) for word in words)
            padding = (int.from_bytes(os.urandom(8)) for _ in range(-len(words) % 16))
            codes += sorted([*(code(key, position) for key in keys), *padding])
            ends.append(len(codes))
        annex, count = struct.pack(f"<{len(codes)}Q", *codes), len(messages)
        table = struct.pack("<Q", 1) + struct.pack(_RECORD, salt, 2, 2, 0, 0, count, count, 0, 0)
        table += struct.pack(
            f"<{2 * count}Q{2 * count}I", *messages, *ends, *range(count), *[0] * count
        )
        table += b"".join(replaces)
        head = b"LTWKSETL\2\0" + self.start + b"\1\0\0\0" + self.key_id
        head += struct.pack("<QQQQ", 0, len(table), 0, len(annex))
        return head + annex + closed(head + table + _stripe_sums(annex))[64:]


def token_parts(data, trapdoor_bytes):
    """The salts of a token of version 2, and what it has for each keyword."""
    body = payload(data)
    count, shape, query, salts = struct.unpack_from("<4I", body)
    body = body[16 + shape + query :]
    step = 32 * salts or trapdoor_bytes + 32
    assert len(body) == 32 * salts + count * step
    keys = [body[32 * salts + i * step :][:step] for i in range(count)]
    return [body[32 * i :][:32] for i in range(salts)], keys
