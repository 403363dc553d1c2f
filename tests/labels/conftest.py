import json

import pytest
from PIL import Image


@pytest.fixture
def put(tmp_path):
    """Write a file under tmp_path: text, bytes, JSON, or with no content a grey 100x80 image."""

    def write(name, content=None, size=(100, 80)):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("L", size, 90).save(path)
        else:
            content = content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
