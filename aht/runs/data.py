"""Bring a public data set into the episode format."""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from aht.human.recordings import Recording
from aht.human.sources import SOURCES, Pin, Source
from aht.runs.files import check_new_file
from aht.runs.recordings import save_recording
from aht.runs.teammates import as_list
from aht_envs import UserError
from aht_envs.hanabi import Hanabi


class Original(NamedTuple):
    """An upstream file that was read."""

    path: Path
    sha256: str
    pinned: bool
    """Whether there was a published checksum to match."""


class Converted(NamedTuple):
    originals: dict[str, Original]
    files: dict[Path, Recording]


def data(
    source: str, *, out: str | Path = "data", local: Any = None, mirror: str | None = None
) -> Converted:
    """Download recordings of people (overcooked, lbf or hanabi) and save them as episode files.

    `local` names upstream files or folders to read instead; `mirror` is another URL of the folder.
    """
    name, folder = SOURCES.resolve(source), Path(str(out)).expanduser()
    if local is not None and mirror is not None:
        raise UserError("Give `local` or `mirror`, not both.")
    if folder.is_file():
        raise UserError(f"{folder} is a file, and `out` must be a folder.")
    chosen, originals, recordings = SOURCES[name], {}, list[Recording]()
    paths = _download(name, chosen, mirror) if local is None else _find(name, chosen, local)
    for upstream, path in paths.items():
        try:
            originals[upstream] = _verified(path, chosen.files.get(upstream))
            recordings += _read(name, chosen, path, upstream)
        except UserError as error:
            if local is None:
                path.unlink()  # Or the cache would serve the bad file for ever.
            cause = str(error).replace(f"{path} is", "It is")
            raise UserError(f"{path if local else f'The downloaded {upstream}'}: {cause}") from None
    for (one, first), (other, second) in combinations(originals.items(), 2):
        if first.sha256 == second.sha256:
            raise UserError(f"{one} and {other} are the same file, so its games would count twice.")
    files = _by_file(folder, recordings)
    for path in files:
        check_new_file(path)
    for path, recording in files.items():
        save_recording(path, recording)
    return Converted(originals, files)


def _download(name: str, source: Source, mirror: str | None) -> dict[str, Path]:
    import pooch

    if mirror is not None and not str(mirror).lower().startswith(("http://", "https://")):
        raise UserError(f"mirror must be an http or https URL, not {mirror!r}.")
    pooch.get_logger().setLevel(logging.WARNING)
    cache, paths = user_cache_path("aht") / "data" / name, {}
    for file, pin in source.files.items():
        url = f"{(mirror or source.url).rstrip('/')}/{file}"
        try:
            paths[file] = Path(pooch.retrieve(url, pin and f"sha256:{pin.sha256}", path=cache))
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP {status}" if status else type(error).__name__
            raise OSError(
                f"Cannot download {url} ({cause}). If you have the files, give them as local=PATH."
            ) from None
        except ValueError:
            raise UserError(
                f"{url} does not have the published SHA-256 checksum, so it was discarded."
            ) from None
    return paths


def _find(name: str, source: Source, local: Any) -> dict[str, Path]:
    """Files by their upstream names. One that has none goes by its own."""
    paths: dict[str, Path] = {}
    for place in (Path(str(given)).expanduser() for given in as_list(local)):
        found = [place] if place.is_file() else []
        found += [path for file in source.files for path in sorted(place.rglob(file))[:1]]
        if not found:
            raise UserError(f"{place} holds none of the {name} files: {', '.join(source.files)}.")
        for path in found:
            known = (file for file in source.files if path.absolute().match(file))
            if paths.setdefault(next(known, str(path)), path) != path:
                raise UserError(f"`local` holds {path.name} twice.")
    if not paths:
        raise UserError("`local` is empty: give a file or a folder.")
    return paths


def _verified(path: Path, pin: Pin | None) -> Original:
    with path.open("rb") as file:
        digest, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    if pin and size < pin.size:
        raise UserError(
            f"It is truncated or another file: it has {size:,} bytes, not the published "
            f"{pin.size:,}."
        )
    if pin and digest != pin.sha256:
        raise UserError(f"Its SHA-256 checksum is {digest}, not the published {pin.sha256}.")
    return Original(path, digest, pinned=pin is not None)


def _read(name: str, source: Source, path: Path, upstream: str) -> list[Recording]:
    try:
        return source.read(path, Path(upstream).name)
    except UserError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"It is not laid out like the {name} data ({error!r}).") from None


def _by_file(folder: Path, recordings: Iterable[Recording]) -> dict[Path, Recording]:
    """One file for each game, whichever upstream files its episodes came from."""
    files: dict[Path, Recording] = {}
    for part in recordings:
        table = f"-{part.game.players}_players" if isinstance(part.game, Hanabi) else ""
        path = folder / f"{part.task}{table}.safetensors"
        earlier = files[path].episodes if path in files else ()
        files[path] = replace(part, episodes=earlier + part.episodes)
    return files
