"""Files that tests write and read."""

import json


def write(path, content):
    """Takes text or bytes, and makes the folders above."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_script(path, text, shell="sh"):
    write(path, f"#!/bin/{shell}\n{text}\n").chmod(0o755)
    return path


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def snapshot(folder):
    """The bytes of each file in it and below."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
