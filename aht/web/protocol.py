"""A study's protocol: read from YAML, and checked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from aht.runs.config import Task, split_choice
from aht.runs.teammates import as_list
from aht.web.faces import face_type
from aht.web.filters import Filters
from aht_envs import UserError
from aht_envs.names import canonical, resolve
from aht_envs.settings import Rule, at_most, checked, override, rules, setting

MAX_GAMES = 200
TEXTS = ("title", "consent", "instructions", "debrief", "completion_code", "id_parameter")


class Variant(NamedTuple):
    """A task, and those who may be a participant's partner in it."""

    task: Task
    partners: list[tuple[Any, float]]
    """Whatever `teammates` accepts, each with its weight."""


@dataclass(frozen=True)
class Protocol:
    """What participants are told, and what they play."""

    variants: Mapping[str, Variant]
    folder: Path = Path()
    """What paths in it are relative to."""
    is_study: bool = True
    """Otherwise anyone plays on without consent, an id or an end."""
    filters: Filters = Filters()  # noqa: RUF009 (frozen)

    title: str = setting("Play with an AI partner", "The page's heading.")
    consent: str = setting("", "What a participant agrees to before anything is stored.")
    instructions: str = setting("", "Shown above the game's own instructions.")
    debrief: str = setting("", "Shown after the last game.")
    completion_code: str = setting("", "Revealed after the last game.")
    id_parameter: str = setting("participant", "The part of the link that holds the id.")
    warmups: int = setting(0, "Games on random variants that come first and are not exported.")
    repeats: int = setting(1, "How often each variant is played.", low=1)
    shuffle: bool = setting(True, "Give each participant the games in an order of their own.")
    seat: int | None = setting(None, "The participant's seat; by default drawn for each game.")
    step_ms: int = setting(150, "Milliseconds to a step of Overcooked.", low=10, high=5000)
    max_participants: int = setting(1000, "Later arrivals are turned away.", low=1, high=100_000)

    def __post_init__(self) -> None:
        at_most(MAX_GAMES, "The number of games for a participant", self.warmups + self.games)
        for task, _ in self.variants.values():
            face_type(task)
            checked("seat", self.seat, int | None, Rule(high=task.game.spec.num_seats - 1))
        if (least := self.filters.min_games or 0) > self.games:
            raise UserError(f"min_games is {least}, but a participant plays only {self.games}.")

    @property
    def games(self) -> int:
        """Those that count, for each participant."""
        return self.repeats * len(self.variants)

    @classmethod
    def free_play(cls, task: Any, teammate: Any, **settings: Any) -> "Protocol":
        chosen = Task.choose(task)
        variant = Variant(chosen, [(source, 1.0) for source in as_list(teammate)])
        return override(cls({chosen.name: variant}, is_study=False), settings, "play")

    @classmethod
    def read(cls, study: str | PathLike[str] | Mapping[str, Any]) -> "Protocol":
        """From a YAML file, or from what such a file holds."""
        if isinstance(study, Mapping):
            return _protocol(study, Path())
        path = Path(study).expanduser()
        if not path.is_file():
            raise UserError(f"There is no protocol file at {path}.")
        with about(str(path)):
            return _protocol(_load(path), path.parent)


@contextmanager
def about(place: str) -> Iterator[None]:
    """Say where a mistake lies."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


class _Loader(yaml.SafeLoader):
    """Keeps texts as they were typed, and refuses a key that would silently replace another."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, value in node.value:
            if key.value in seen if isinstance(key, yaml.ScalarNode) else False:
                raise UserError(f"Line {key.start_mark.line + 1} repeats '{key.value}'.")
            seen.add(str(key.value))
            if canonical(key.value) in TEXTS and isinstance(value, yaml.ScalarNode):
                if value.tag == "tag:yaml.org,2002:null":
                    value.value = ""
                value.tag = "tag:yaml.org,2002:str"  # YAML reads the code 0123 as the number 83.
        return super().construct_mapping(node, deep)


def _load(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f" at line {mark.line + 1}" if mark else " in UTF-8"
        raise UserError(f"It is not YAML{where}: {cause or str(error).splitlines()[0]}.") from None
    except UserError:
        raise
    except ValueError as error:  # Such as a date that does not exist.
        raise UserError(f"It is not YAML: {error}.") from None


def _protocol(given: Any, folder: Path) -> Protocol:
    settings = _fields(given, "protocol", [*rules(Protocol), "variants", "filters"])
    for key in TEXTS:
        if not isinstance(settings.get(key, ""), str):
            raise UserError(f"{key} must be text, not {settings[key]!r}.")
    if not settings.get("consent", "").strip():
        raise UserError("A protocol needs `consent`: the text that participants agree to.")
    listed = settings.pop("variants", None)
    if not isinstance(listed, Mapping) or not listed:
        raise UserError("A protocol needs `variants`: names, each with a `task` and `partners`.")
    variants = {}
    for name, variant in listed.items():
        with about(f"Variant '{name}'"):
            variants[str(name)] = _variant(variant, folder)
    limits = _fields(settings.pop("filters", None) or {}, "filters", list(rules(Filters)))
    protocol = override(Protocol(variants, folder), settings, "protocol")
    return replace(protocol, filters=override(Filters(), limits, "filters"))


def _variant(given: Any, folder: Path) -> Variant:
    fields = _fields(given, "variant", ["task", "partners"])
    for key in ("task", "partners"):
        if not fields.get(key):
            raise UserError(f"`{key}` is missing.")
    name, options = split_choice(fields["task"])
    if str(options.get("layout", "")).lower().endswith((".txt", ".layout")):
        options["layout"] = str(folder / options["layout"])
    partners = fields["partners"]
    if not isinstance(partners, Mapping):
        weighted = [(source, 1.0) for source in as_list(partners)]
    else:
        rule = Rule(high=10**6)
        weighted = [(k, checked(f"The weight of {k}", v, float, rule)) for k, v in partners.items()]
    if any(isinstance(source, Mapping | list | None) for source, _ in weighted):
        raise UserError("`partners` must be a list of names, or lines of `name: weight`.")
    if not any(weight for _, weight in weighted):
        raise UserError("The weights of its partners are all zero.")
    return Variant(Task.choose({"name": name, **options}), weighted)


def _fields(given: Any, owner: str, known: list[str]) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise UserError(f"Expected the {owner} as lines of `key: value`, not {given!r:.60}.")
    fields = {resolve(f"{owner} key", key, known): value for key, value in given.items()}
    if len(fields) < len(given):
        raise UserError(f"A {owner} key is given twice, in different spellings.")
    return fields
