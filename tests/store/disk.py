"""Watches a folder, and says at each step what a crash could leave of it."""

import os
from pathlib import Path

from passonce import files

CHANGES = ("pwrite", "ftruncate", "replace", "rename", "unlink", "mkdir", "rmdir")


class Disk:
    """A file's bytes last once the file is synced, and its name once its folder is."""

    def __init__(self, root, monkeypatch, on_step):
        self.root, self.on_step = root, on_step
        self.contents, self.listings, self.held = {}, {}, []  # as synced, by inode
        for name in CHANGES:
            monkeypatch.setattr(os, name, self._changing(getattr(os, name)))
        monkeypatch.setattr(os, "fsync", self._sync)
        monkeypatch.setattr(files, "sync", self._sync)

    def images(self):
        """Folders as {path: bytes}: after a kill, and after power cuts that kept less and less."""
        now = {path: (path.stat().st_ino, path.read_bytes()) for path in self.root.rglob("*") if path.is_file()}
        synced = {path: self.contents.get(inode, b"") for path, (inode, _) in now.items()}
        yield {path: data for path, (_, data) in now.items()}
        yield {path: data[: (len(synced[path]) + len(data)) // 2] for path, (_, data) in now.items()}
        yield {path: synced[path].ljust(len(data), b"\0") for path, (_, data) in now.items()}
        yield synced
        yield dict(self._lasting(self.root, self.root.stat().st_ino))

    def close(self):
        for descriptor in self.held:
            os.close(descriptor)

    def _lasting(self, folder, inode):
        for name, (child, is_folder) in self.listings.get(inode, {}).items():
            yield from (
                self._lasting(folder / name, child) if is_folder else [(folder / name, self.contents.get(child, b""))]
            )

    def _changing(self, call):
        def changed(*arguments, **options):
            result = call(*arguments, **options)
            self.on_step(self)
            return result

        return changed

    def _sync(self, descriptor):
        self.on_step(self)
        inode = os.fstat(descriptor).st_ino
        path = next(path for path in [self.root, *self.root.rglob("*")] if path.stat().st_ino == inode)
        self.held.append(os.dup(descriptor))  # so that no later file gets this inode
        if path.is_dir():
            self.listings[inode] = {child.name: (child.stat().st_ino, child.is_dir()) for child in path.iterdir()}
        else:
            self.contents[inode] = path.read_bytes()
        self.on_step(self)


def lay_out(image, root, folder: Path):
    for path, data in image.items():
        copy = folder / path.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
