"""Unpacks the C++ headers of one PyTorch release. It reads only those parts of the large wheel."""

import argparse
import io
import os
import re
from http.client import HTTPResponse
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urljoin
from urllib.request import Request, urlopen
from zipfile import ZipFile

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

WANTED = re.compile(r"torch/include/(c10/|torch/headeronly/|ATen/(core|cuda|detail)/[^/]*$)")


class RemoteFile(io.RawIOBase):
    """Reads by HTTP ranges. A request for each of a thousand small members would take a minute, so
    put a large buffer in front of it."""

    def __init__(self, url: str) -> None:
        self._url, self._at = url, 0
        with self._request(0, 1) as answer:
            self._size = int(answer.headers["Content-Range"].rpartition("/")[2])

    def _request(self, start: int, end: int) -> HTTPResponse:
        request = Request(self._url, headers={"Range": f"bytes={start}-{end - 1}"})
        answer: HTTPResponse = urlopen(request, timeout=60)
        return answer

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = (0, self._at, self._size)[whence] + offset
        return self._at

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if (end := min(self._size, self._at + memoryview(buffer).nbytes)) <= self._at:
            return 0
        with self._request(self._at, end) as answer:
            count = answer.readinto(buffer)
        self._at += count
        return count


def wheel_url(version: str) -> str:
    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/") + "/torch/"
    name = rf"torch-{re.escape(version)}(-\d+)?-cp312-cp312-manylinux[^\"#]*x86_64\.whl"
    with urlopen(index, timeout=60) as page:
        if not (found := re.search(rf'href="([^"#]*{name})', page.read().decode())):
            raise SystemExit(f"{index} has no wheel of PyTorch {version} for Linux")
        return urljoin(str(page.url), found[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version")
    parser.add_argument("folder", type=Path, help="it appears whole or not at all")
    arguments = parser.parse_args()
    partial = arguments.folder.with_name(arguments.folder.name + ".partial")
    with ZipFile(io.BufferedReader(RemoteFile(wheel_url(arguments.version)), 4 << 20)) as wheel:
        wheel.extractall(partial, [name for name in wheel.namelist() if WANTED.match(name)])
    partial.rename(arguments.folder)


if __name__ == "__main__":
    main()
