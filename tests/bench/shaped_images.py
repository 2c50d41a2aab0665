"""Generates images of unusual shapes out of Python's own library. Each ends with one made-up token."""

import struct
import sysconfig
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

from archives import compressed, tar_entry, tar_of
from fakes import Fakes
from oci import LAYER_TYPE, Image, Layer, Layout, Step
from shell import run

TOKEN = Fakes("shapes").github()
LAST_ENTRY = b"".join(tar_of({"last.env": f"GITHUB_TOKEN={TOKEN}\n".encode()}))
GZIP_HEADER = bytes([0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3])
CHECKSUM = slice(148, 156)


def one_stream(layout: Layout, codec: str, size: int) -> Image:
    """One layer that unpacks to about `size` bytes. Its files repeat, further apart than any codec looks back."""
    stretch = b"".join(_library_entries())
    times = size // len(stretch)
    if codec == "gzip":
        return _image(layout, [_ready_made(layout, _one_gzip_member(stretch, times), codec)])
    frame = b"".join(compressed([stretch], codec))
    return _image(layout, [_ready_made(layout, chain(repeat(frame, times), compressed([LAST_ENTRY], codec)), codec)])


def seekable(layout: Layout, codec: str, size: int) -> Image:
    """Likewise, but each file is compressed apart, as in eStargz and zstd:chunked."""
    entries = list(_library_entries())
    with TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(len(entries))]
        for file, entry in zip(files, entries, strict=True):
            file.write_bytes(entry)
        members = run(codec, "-c", *files)
    stream = chain(repeat(members, size // sum(map(len, entries))), compressed([LAST_ENTRY], codec))
    return _image(layout, [_ready_made(layout, stream, codec)])


def tiny_files(layout: Layout, count: int) -> Image:
    return _image(layout, [layout.add_layer(chain(_tiny_entries(count), [LAST_ENTRY]), level=1)])


def many_layers(layout: Layout, count: int) -> Image:
    """The library, dealt out over the layers."""
    entries = list(_library_entries())
    return _image(layout, [layout.add_layer([*entries[first::count], LAST_ENTRY]) for first in range(count)])


def _image(layout: Layout, layers: Iterable[Layer]) -> Image:
    return layout.add_image("latest", [Step("COPY . /", layer) for layer in layers], "2026-01-01T00:00:00Z", {})


def _ready_made(layout: Layout, stream: Iterable[bytes], codec: str) -> Layer:
    """Its diff id is wrong, which saves hashing gigabytes. Only a container runtime would mind."""
    layer = layout.add_layer(stream, codec="")
    layer.descriptor["mediaType"] = f"{LAYER_TYPE}+{codec}"
    return layer


def _library_entries() -> Iterator[bytes]:
    """Source code and shared libraries."""
    root = Path(sysconfig.get_path("stdlib"))
    for path in sorted(root.rglob("*")):
        is_the_library = not {"site-packages", "test"} & set(path.parts)
        if is_the_library and path.suffix in (".py", ".so") and path.is_file():
            content = path.read_bytes()
            yield b"".join(tar_entry(str(path.relative_to(root)), len(content), [content]))


def _one_gzip_member(stretch: bytes, times: int) -> Iterator[bytes]:
    """Compresses the stretch once: after a full flush, deflated bytes can be repeated as they are."""
    deflater, checksum = zlib.compressobj(wbits=-zlib.MAX_WBITS), 0
    deflated = deflater.compress(stretch) + deflater.flush(zlib.Z_FULL_FLUSH)
    yield GZIP_HEADER
    for _ in range(times):
        checksum = zlib.crc32(stretch, checksum)
        yield deflated
    yield deflater.compress(LAST_ENTRY) + deflater.flush()
    yield struct.pack("<II", zlib.crc32(LAST_ENTRY, checksum), (times * len(stretch) + len(LAST_ENTRY)) % 2**32)


def _tiny_entries(count: int) -> Iterator[bytes]:
    """A thousand to a folder. Asking `tarfile` for each header would take longer than all the measuring."""
    template, *body = tar_entry("", 40, [b"module.exports = require('./other.js');\n"])
    header, rest = bytearray(template), b"".join(body)
    header[CHECKSUM] = b" " * 8
    without_name = sum(header)
    for number in range(count):
        name = b"app/%06d/%03d.js" % divmod(number, 1000)
        header[: len(name)] = name
        header[CHECKSUM] = b"%06o\0 " % (without_name + sum(name))
        yield bytes(header) + rest
