"""A live graph's state at one moment, and its file. docs/live.md describes the format."""

import math
import os
import struct
import zlib
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from warmcut.adapters.files.atomic import atomic_write
from warmcut.core.base.errors import InputError
from warmcut.streaming.graph.storage import State, section

VERSION = 1

_MAGIC = b"WARMCUT\n"
_PREFIX = struct.Struct("<8sQQ")  # the magic, the version, the length of the header
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 8


@dataclass(frozen=True)
class Snapshot:
    """A copy that shares nothing with the live graph, so any thread may write it."""

    state: State
    metadata: dict[str, Any]  # the caller's own, as are the arrays
    arrays: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, state: State, metadata: dict[str, Any], arrays: dict[str, Any]) -> "Snapshot":
        copies = {name: np.array(array, order="C") for name, array in arrays.items()}
        if objects := [name for name, array in copies.items() if array.dtype.hasobject]:
            raise InputError(f"the array {objects[0]!r} holds Python objects, and cannot be saved")
        return cls(state, deepcopy(metadata), copies)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replace the file at `path`, wholly or not at all."""
        checksum = 0
        with atomic_write(path) as file:
            for piece in self._pieces():
                file.write(piece)
                checksum = zlib.crc32(piece, checksum)
            file.write(_CHECKSUM.pack(checksum))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Snapshot":
        data = _checked_bytes(path)
        at = _PREFIX.size + _PREFIX.unpack_from(data)[2]
        header = msgspec.json.decode(data[_PREFIX.size : at])
        values = header["values"]
        for name, (description, shape) in header["arrays"].items():
            at += -at % _ALIGNMENT
            array = np.frombuffer(data, descr_to_dtype(description), math.prod(shape), at)
            values[name] = array.reshape(shape)
            at += array.nbytes
        return cls(section(values, "state"), values["metadata"], section(values, "arrays"))

    def _pieces(self) -> Iterator[bytes | memoryview]:
        values = {f"state.{name}": value for name, value in self.state.items()}
        values |= {f"arrays.{name}": array for name, array in self.arrays.items()}
        arrays = {name: values.pop(name) for name in list(values) if _is_array(values[name])}
        layout = {name: (dtype_to_descr(a.dtype), a.shape) for name, a in arrays.items()}
        values["metadata"] = self.metadata
        header = msgspec.json.encode({"values": values, "arrays": layout})
        yield _PREFIX.pack(_MAGIC, VERSION, len(header)) + header
        at = _PREFIX.size + len(header)
        for array in arrays.values():
            yield bytes(-at % _ALIGNMENT)
            yield array.reshape(-1).view(np.uint8).data
            at += -at % _ALIGNMENT + array.nbytes


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray)


def _checked_bytes(path: str | os.PathLike[str]) -> memoryview:
    with open(path, "rb") as file:
        prefix = file.read(_PREFIX.size)
        if not prefix.startswith(_MAGIC):
            raise InputError(f"{path} is not a saved live graph, or it is damaged")
        if len(prefix) == _PREFIX.size and (version := _PREFIX.unpack(prefix)[1]) > VERSION:
            raise InputError(
                f"{path} has format version {version}, which is newer than this warmcut's "
                f"{VERSION}: upgrade warmcut, or else the file is damaged"
            )
        file.seek(0)
        data = np.fromfile(file, np.uint8).data
    body = data[: -_CHECKSUM.size]
    if len(body) < _PREFIX.size or (zlib.crc32(body),) != _CHECKSUM.unpack(data[len(body) :]):
        raise InputError(f"{path} is damaged or cut short: its checksum does not match")
    return body
