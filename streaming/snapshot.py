"""A live graph's state at one moment, and its file. docs/live.md describes the format."""

import os
from copy import deepcopy
from dataclasses import dataclass
from typing import IO, Any
from urllib.parse import quote
from zipfile import ZipFile

import msgspec
import numpy as np
from numpy.lib.format import (
    header_data_from_array_1_0,
    read_array,
    write_array,
    write_array_header_1_0,
)
from numpy.typing import NDArray

from warmcut.adapters.files.atomic import atomic_write
from warmcut.core.base.errors import InputError
from warmcut.streaming import format1
from warmcut.streaming.state import VERSION, State


@dataclass(frozen=True)
class Snapshot:
    """A copy that shares nothing with the live graph, so any thread may write it."""

    state: State
    metadata: dict[str, Any]  # the caller's own, as are the arrays
    arrays: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, state: State, metadata: dict[str, Any], arrays: dict[str, Any]) -> "Snapshot":
        copies = {str(name): np.array(array, order="C") for name, array in arrays.items()}
        if objects := [name for name, array in copies.items() if array.dtype.hasobject]:
            raise InputError(f"the array {objects[0]!r} holds Python objects, and cannot be saved")
        return cls(state, deepcopy(metadata), copies)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replace the file at `path`, wholly or not at all."""
        own = {name: value for name, value in self.state.items() if isinstance(value, np.ndarray)}
        values = {name: value for name, value in self.state.items() if name not in own}
        header = {"version": VERSION, "values": values, "metadata": self.metadata}
        header |= {"state": list(own), "arrays": list(self.arrays)}
        with atomic_write(path) as file, ZipFile(file, "w") as archive:
            _add(archive, "header", np.frombuffer(msgspec.json.encode(header), np.uint8))
            for folder, arrays in ("state", own), ("arrays", self.arrays):
                for name, array in arrays.items():
                    _add(archive, f"{folder}/{quote(name)}", array)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Snapshot":
        """The snapshot in a file of this version or an older one.

        Raises `InputError` if the file is damaged, of another kind, or of a newer version.
        """
        with open(path, "rb") as file:
            is_old = file.read(len(format1.MAGIC)) == format1.MAGIC
            try:
                return cls(*format1.read(file) if is_old else _read(file, path))
            except (InputError, MemoryError):
                raise
            except Exception as error:  # zipfile and NumPy have a dozen kinds for a wrong byte
                problem = f"{path} is not a saved live graph, or it is damaged: {error}"
                raise InputError(problem) from error

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """A pickle of a live graph is its snapshot, perhaps from an older warmcut."""
        vars(self).update(fields, state=format1.migrated(fields["state"]))


def _add(archive: ZipFile, name: str, array: NDArray[Any]) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        if array.dtype.kind in "biuf" and array.flags.c_contiguous:  # `write_array` would copy it
            write_array_header_1_0(member, header_data_from_array_1_0(array))
            member.write(array.reshape(-1).view(np.uint8).data)
        else:
            write_array(member, array)


def _read(file: IO[bytes], path: object) -> tuple[State, dict[str, Any], dict[str, Any]]:
    with ZipFile(file) as archive:
        header = msgspec.json.decode(_member(archive, "header").data)
        if header["version"] > VERSION:
            raise InputError(
                f"{path} has format version {header['version']}, which is newer than this "
                f"warmcut's {VERSION}: upgrade warmcut"
            )
        own, arrays = (
            {name: _member(archive, f"{folder}/{quote(name)}") for name in header[folder]}
            for folder in ("state", "arrays")
        )
    return header["values"] | own, header["metadata"], arrays


def _member(archive: ZipFile, name: str) -> NDArray[Any]:
    """Unlike `np.load`, this reads to the member's end, which is where its CRC is checked."""
    with archive.open(f"{name}.npy") as member:
        array = read_array(member, allow_pickle=False)
        if member.read():
            raise ValueError(f"{name} is longer than it says")
    return array
