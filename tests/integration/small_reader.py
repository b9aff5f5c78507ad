"""A run's call counts, by what docs/format.md says and nothing else."""
import ctypes
import struct
from collections import Counter, defaultdict

zstd, xxhash = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("libxxhash.so.0")
xxhash.XXH64.restype = ctypes.c_uint64
HEADER = struct.Struct("<4sHBBIIIQQIIQI")
NAMES, SUMMARY, TAIL = 1, 2, 4
SITE, EPOCH = 4, 5


def checksum(data):
    return xxhash.XXH64(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(0))


def chunks(data):
    at = 0
    while 0 <= (at := data.find(b"\x89JSI", at)) <= len(data) - HEADER.size:
        _, _, kind, _, rank, _, sequence, _, made, size, stored_size, stored_sum, own_sum = HEADER.unpack_from(data, at)
        stored = data[at + HEADER.size:at + HEADER.size + stored_size]
        if checksum(data[at:at + 52]) % 2**32 != own_sum or checksum(stored) != stored_sum:
            at += 1
            continue
        payload = ctypes.create_string_buffer(size)
        assert zstd.ZSTD_decompress(payload, ctypes.c_size_t(size), stored, ctypes.c_size_t(stored_size)) == size
        yield rank, kind, sequence, made, payload.raw
        at += HEADER.size + stored_size


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, size):
        self.at += size
        return self.data[self.at - size:self.at]

    def number(self):
        byte, = self.take(1)
        return byte if byte < 128 else byte - 128 + 128 * self.number()

    def signed(self):
        zigzag = self.number()
        return zigzag >> 1 ^ -(zigzag & 1)

    def numbers(self, count):
        return [self.number() for _ in range(count)]


def records(payload):
    cursor = Cursor(payload)
    while cursor.at < len(payload):
        yield cursor.number(), Cursor(cursor.take(cursor.number()))


def edges(epoch):
    *_, non_zero = epoch.numbers(5)
    epoch.numbers(bin(non_zero).count("1"))
    for _ in range(epoch.number()):
        site, flags, count = epoch.number() + epoch.signed(), epoch.number(), epoch.number()
        epoch.numbers(2 if flags & 4 else 0)
        epoch.take(4)
        if flags & 8:
            epoch.number(), epoch.take(2)
        epoch.take(3 if count > 1 else 0)
        if not flags & 16:
            yield site, count


def call_counts(run):
    by_rank, counts = defaultdict(dict), Counter()
    for file in [*run.glob("*.jsi"), *run.glob("*.tail[01]")]:
        for rank, kind, sequence, made, payload in chunks(file.read_bytes()):
            by_rank[rank][kind, sequence, made] = payload
    for own in by_rank.values():
        last = max((sequence for kind, sequence, _ in own if kind == SUMMARY), default=-1)
        newest_tail = sorted(key for key in own if key[0] == TAIL and key[1] > last)[-1:]
        payloads = [own[key] for key in sorted(own) if key[0] in (NAMES, SUMMARY) or key in newest_tail]
        functions, calls = {}, Counter()
        for kind, body in (record for payload in payloads for record in records(payload)):
            if kind == SITE:
                site, *_ = body.numbers(4)
                functions[site] = body.take(body.number()).decode()
            for site, count in edges(body) if kind == EPOCH else ():
                calls[site] += count
        for site, count in calls.items():
            counts[functions[site]] += count
    return +counts
