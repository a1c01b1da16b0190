import gzip

import pytest


@pytest.fixture
def save(tmp_path):
    """A function that writes text to a file, byte for byte, and returns its path."""

    def write(text, name="table.csv"):
        data = text.encode()
        path = tmp_path / name
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write
