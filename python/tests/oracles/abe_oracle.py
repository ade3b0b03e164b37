"""CP-ABE and its files, written from docs/formats.md with NumPy and no product code."""

import json
import struct

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from peks_oracle import labelled, payload

N = 2048
PRIMES = 16760833, 16736257
P = np.array(PRIMES)[:, None]  # A polynomial has the shape [2, N].
Q = PRIMES[0] * PRIMES[1]
PART = 12288
BASE = 65462
VARIANCE = 10.5
D = 2.3 * (BASE**2 + 1) ** 0.5
RHO_SQUARED = 16 * N * VARIANCE
W = D * (1.02 * (RHO_SQUARED + 1)) ** 0.5


def _powers(p):
    g = next(g for g in range(2, p) if pow(g, (p - 1) // 2, p) == p - 1)
    return np.array([pow(g, (p - 1) // (2 * N) * e, p) for e in range(2 * N)])


class TwoPrimes:
    def __init__(self, *primes):
        self.primes, self.p, self.q = primes, np.array(primes)[:, None], primes[0] * primes[1]
        self.psi = [_powers(p) for p in primes]

    def _cyclic(self, x, k, sign):
        """The transform of size 2048, as 32 by 64."""
        p, a, b = self.primes[k], np.arange(32), np.arange(64)

        def root(exponents):
            return self.psi[k][2 * sign * exponents % (2 * N)]

        x = root(64 * np.outer(a, a)) @ x.reshape(-1, 32, 64) % p * root(np.outer(a, b)) % p
        return (x @ root(32 * np.outer(b, b)) % p).transpose(0, 2, 1).reshape(-1, N)

    def slots(self, coefficients):
        rows = np.asarray(coefficients, np.int64).reshape(-1, N)
        halves = [
            self._cyclic(rows % p * self.psi[k][:N] % p, k, 1) for k, p in enumerate(self.primes)
        ]
        return np.stack(halves, axis=1)

    def coefficients(self, values):
        """Centred."""
        values = values.reshape(-1, 2, N) % self.p
        low, high = (
            self._cyclic(values[:, k], k, -1) * self.psi[k][-np.arange(N)] % p * pow(N, -1, p) % p
            for k, p in enumerate(self.primes)
        )
        first, second = self.primes
        return self.centred(low + (high - low) * pow(first, -1, second) % second * first)

    def centred(self, x):
        return (x + self.q // 2) % self.q - self.q // 2


_RING = TwoPrimes(*PRIMES)
slots, coefficients, centred = _RING.slots, _RING.coefficients, _RING.centred


def dot(a, b):
    return (a * b % P).sum(axis=0) % P


def unpack(data):
    words = np.frombuffer(data, "<u4").astype(np.int64).reshape(-1, 3, 32)
    spread = sum(words[:, t] >> 24 << 8 * t for t in range(3))
    return np.concatenate([words % 2**24, spread[:, None]], axis=1).reshape(-1, 2, N)


def pack(values):
    blocks = values.reshape(-1, 4, 32)
    top = np.stack([blocks[:, 3] >> 8 * t & 255 for t in range(3)], axis=1)
    return (blocks[:, :3] | top << 24).astype("<u4").tobytes()


def stream(key, nonce, count):
    cipher = Cipher(algorithms.ChaCha20(key, struct.pack("<QQ", 0, nonce)), None).encryptor()
    return np.frombuffer(cipher.update(bytes(count)), np.uint8)


def uniform(seed, nonce, count):
    words = stream(seed, nonce, 3 * 2100 * 2 * count).reshape(-1, 3) @ 256 ** np.arange(3)
    halves = []
    for p in PRIMES * count:
        kept = np.flatnonzero(words < p)[:N]
        halves.append(words[kept])
        words = words[kept[-1] + 1 :]
    return np.reshape(halves, (count, 2, N))


def noise(key, nonce, count):
    bits = np.unpackbits(stream(key, nonce, count * 42 // 8), bitorder="little").reshape(
        -1, 672, 32
    )
    runs = len(bits)
    whole = bits[:, :512].sum(axis=2)
    eight = bits[:, 512:640].reshape(runs, 128, 4, 8).sum(axis=3).transpose(0, 2, 1)
    two = bits[:, 640:].reshape(runs, 32, 16, 2).sum(axis=3).transpose(0, 2, 1)
    return (whole + eight.reshape(runs, 512) + two.reshape(runs, 512)).astype(np.int64).ravel() - 21


def _after_schema(data):
    (size,) = struct.unpack_from("<I", data)
    return json.loads(data[4 : 4 + size]), data[4 + size :]


def _size(form):
    return 2 if form == "bool" else len(form["ordered"] if isinstance(form, dict) else form)


class Authority:
    def __init__(self, public_file):
        schema, rest = _after_schema(payload(public_file))
        self.sizes = [_size(form) for form in schema.values()]
        self.starts = np.cumsum([0, *self.sizes])
        self.key_id = labelled("abe key id", b"abe-2048", payload(public_file), size=16)
        sizes = struct.pack(f"<{len(self.sizes)}I", *self.sizes)
        self.digest = labelled("cp-abe public key", sizes, rest)
        self.seed = rest[:32]
        self.row = np.concatenate([uniform(self.seed, 0, 1), unpack(rest[32:])])
        [self.u] = uniform(self.seed, 1, 1)

    def block(self, value):
        return uniform(self.seed, int(value) + 2, 5)

    def trapdoor(self, master_file):
        """E, of the shape [2, 3, N]."""
        _, rest = _after_schema(payload(master_file)[1:])
        return np.frombuffer(rest[32:], np.int8).astype(np.int64).reshape(2, 3, N)

    def key(self, key_file):
        """Its values, numbered through the schema, and its polynomials."""
        rest = _after_schema(payload(key_file)[1:])[1][32 + 3 * PART :]
        count = len(self.sizes)
        return self.starts[:-1] + struct.unpack_from(f"<{count}I", rest), unpack(rest[4 * count :])

    def first_of(self, values, parts):
        """The slots of k_0, which makes the key's equation hold."""
        return (self.u - dot(np.concatenate([self.row, *map(self.block, values)]), parts)) % P

    def parse(self, capsule):
        """The head, and each clause's values, polynomials and bytes c."""
        text, listed, _ = struct.unpack_from("<III", capsule, 32)
        text += {1: 44, 2: 48}[capsule[8]]
        at = head = -(-(text + listed) // 64) * 64
        masks = np.frombuffer(capsule, np.uint8, listed, text).reshape(-1, -(-self.starts[-1] // 8))
        clauses = []
        for mask in masks:
            values = np.flatnonzero(np.unpackbits(mask, bitorder="little"))
            end = at + (4 + 5 * len(values)) * PART
            c = np.frombuffer(capsule, np.uint8, 256, end).astype(np.int64)
            clauses.append((values, unpack(capsule[at:end]), c))
            at = end + 256
        assert at == len(capsule)
        return capsule[:head], clauses

    def coins(self, head, message, number):
        whole = labelled("cp-abe coins", self.digest, head, message)
        return labelled("cp-abe clause", whole, bytes([number]))

    def masked(self, coins, message):
        """The 256 values that are rounded to c."""
        us = coefficients(self.u * slots(noise(coins, 0, N)))[0, ::8]
        return (us + noise(coins, 1, 512)[:256] + bits_of(message) * (Q // 2)) % Q

    def encapsulate(self, text, clauses, message):
        step = -(-int(self.starts[-1]) // 8)
        listed = b"".join(sum(1 << int(v) for v in one).to_bytes(step, "little") for one in clauses)
        size = sum((4 + 5 * len(one)) * PART + 256 for one in clauses)
        head = struct.pack(
            "<8sHHI16sIII",
            b"LTWKABCP",
            1,
            256,
            0,
            self.key_id,
            len(text.encode()),
            len(listed),
            size,
        )
        head += text.encode() + listed
        pieces = [head := head + bytes(-len(head) % 64)]
        for number, values in enumerate(clauses):
            coins = self.coins(head, message, number)
            s = slots(noise(coins, 0, N))
            for i, block in enumerate([self.row, *map(self.block, values)]):
                pieces.append(pack((block * s + slots(noise(coins, 2 + i, len(block) * N))) % P))
            pieces.append(bytes(((256 * self.masked(coins, message) + Q // 2) // Q % 256).tolist()))
        return b"".join(pieces), labelled("cp-abe session key", self.digest, head, message)

    def fold(self, clause, values, parts):
        """D, for a key's polynomials against the blocks of some values of a clause."""
        allowed, polynomials, _ = clause
        blocks = [polynomials[4 + 5 * list(allowed).index(value) :][:5] for value in values]
        return coefficients(dot(np.concatenate([polynomials[:4], *blocks]), parts))[0, ::8]

    def decrypt(self, clause, values, parts):
        return (abs(centred(clause[2] * Q // 256 - self.fold(clause, values, parts))) > Q // 4) * 1


def bits_of(message):
    return np.unpackbits(np.frombuffer(message, np.uint8), bitorder="little").astype(np.int64)


def at_roots(real):
    """At half of the complex roots of x^N + 1, one of each conjugate pair."""
    return np.fft.fft(real * np.exp(1j * np.pi * np.arange(N) / N))[..., 1 : N // 2 + 1]
