from contextlib import ExitStack
from itertools import count

import pytest

import aht
from aht.runs.recordings import load_recording
from aht.web.play import serve
from web.visitors import Visitor


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def start(stack, tmp_path):
    """Starts a server on a free port of loopback."""
    defaults = {"port": 0, "seed": 0, "out": tmp_path / "games.sqlite"}
    return lambda *task, **options: stack.enter_context(serve(*task, **defaults | options))


@pytest.fixture
def visit(stack):
    return lambda site, key=None: stack.enter_context(Visitor(site.url, key))


@pytest.fixture
def exported(tmp_path):
    """Exports a database, and reads its episode files back by name."""
    folders = (tmp_path / f"export{number}" for number in count())

    def export(database, **options):
        aht.export(database, out=(folder := next(folders)), **options)
        return {file.stem: load_recording(file) for file in folder.glob("*.safetensors")}

    return export
