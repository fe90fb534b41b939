"""A game played for temporal objectives, with one monitor per seat."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from aht_envs.arrays import Array, constant, namespace, one_hot
from aht_envs.errors import UserError
from aht_envs.game import Game, Objective, Outcome, Spec
from aht_envs.names import canonical, resolve
from aht_envs.objectives.monitors import Monitor, compile_monitor
from aht_envs.settings import override, rules, setting, values

COMPARATORS = (">=", ">", "<=", "<")
T = TypeVar("T")


class MonitoredState(NamedTuple):
    game: Any
    monitors: Array  # [E, N] int32: each seat's monitor state


@dataclass(frozen=True)
class Monitored(Game[MonitoredState]):
    """Each seat sees its monitor's state, and earns 1 at the end if its formula holds.

    The step limit is a true end, since formulas are judged there. Make one with `monitored`.
    """

    game: Game[Any]
    formulas: tuple[str, ...] | None = setting(
        None, "One formula for all seats, or one each, separated by `;`."
    )
    thresholds: tuple[float, ...] | None = setting(
        None, "The probability that each formula must reach.", high=1
    )
    comparators: tuple[str, ...] | None = setting(
        None, "How each must compare with its threshold: >=, >, <= or <."
    )
    exclusive_seats: tuple[tuple[int, ...], ...] | None = setting(
        None, "Pairs of seats that cannot both succeed; the game's, with its own formulas."
    )
    reward_mode: str = setting(
        "objective",
        "What seats earn. In training, the method's name sets it.",
        choices=("objective", "handcrafted"),
    )
    temporally_extended: bool = setting(True, "Whether a seat observes its monitor's state.")
    monitor_encoding: str = setting("one_hot", "How it does.", choices=("one_hot", "index"))

    @property
    def version(self) -> int:  # type: ignore[override]
        return self.game.version

    @property
    def on_host(self) -> bool:  # type: ignore[override]
        return self.game.on_host

    @property
    def propositions(self) -> tuple[str, ...]:
        return self.game.propositions

    @cached_property
    def objectives(self) -> tuple[Objective, ...]:
        """One per seat: the game's own, but for what the settings change."""
        own = self.game.objectives or (Objective(""),)
        chosen = {
            "formulas": _separated(self.formulas),
            "thresholds": self.thresholds,
            "comparators": _separated(self.comparators),
        }
        columns = (
            _per_seat(name, given or default, self.game.spec.num_seats)
            for (name, given), default in zip(chosen.items(), zip(*own, strict=True), strict=True)
        )
        return tuple(map(Objective, *columns))

    @property
    def exclusive(self) -> tuple[tuple[int, int], ...]:
        if self.exclusive_seats:
            return tuple((pair[0], pair[1]) for pair in self.exclusive_seats)
        own = Monitored(self.game).objectives
        kept = [new.formula == old.formula for new, old in zip(self.objectives, own, strict=True)]
        return tuple(pair for pair in self.game.exclusive if all(kept[seat] for seat in pair))

    @cached_property
    def monitors(self) -> tuple[Monitor, ...]:
        return tuple(compile_monitor(o.formula, self.propositions) for o in self.objectives)

    @cached_property
    def spec(self) -> Spec:
        """The monitor's entries come last, as many for each seat as the largest monitor needs."""
        spec, states = self.game.spec, max(monitor.num_states for monitor in self.monitors)
        if not self.temporally_extended:
            return spec
        top = np.ones(states, spec.observation_high.dtype)
        if self.monitor_encoding == "index":
            top = np.array([max(1, states - 1)], np.float32)
        return spec._replace(
            observation_low=np.concatenate([spec.observation_low, np.zeros_like(top)]),
            observation_high=np.concatenate([spec.observation_high, top]),
        )

    def reset(self, noise: Array) -> MonitoredState:
        first = np.zeros((noise.shape[0], len(self.monitors)))
        return MonitoredState(self.game.reset(noise), constant(first, noise))

    def step(
        self, state: MonitoredState, actions: Array, noise: Array
    ) -> tuple[MonitoredState, Outcome]:
        xp = namespace(actions)
        inner, outcome = self.game.step(state.game, actions, noise)
        monitors = self.advance(state.monitors, self.letters(state._replace(game=inner)))
        over = outcome.terminated | outcome.truncated
        outcome = outcome._replace(terminated=over, truncated=xp.zeros_like(over))
        if self.reward_mode == "objective":
            paid = xp.astype(self.accepts(monitors) & over[:, None], xp.float32)
            outcome = outcome._replace(reward=paid, base_reward=paid)
        return MonitoredState(inner, monitors), outcome

    def labels(self, state: MonitoredState) -> Array:
        return self.game.labels(state.game)

    def letters(self, state: MonitoredState) -> Array:
        """The labels as each seat's monitor reads them, [E, N] int32."""
        labels = self.labels(state)
        xp = namespace(labels)
        bits = xp.astype(labels, xp.int32)[:, None, :] * constant(self._bits, labels)
        return xp.sum(bits, axis=-1, dtype=xp.int32)

    def advance(self, monitors: Array, letters: Array) -> Array:
        """The monitors' states [..., N] after they read letters [..., N]."""
        moved = [m.step(monitors[..., i], letters[..., i]) for i, m in enumerate(self.monitors)]
        return namespace(monitors).stack(moved, axis=-1)

    def accepts(self, monitors: Array) -> Array:
        """Whose formula holds if the episode ends in these states [..., N]."""
        verdicts = [monitor.accepts(monitors[..., i]) for i, monitor in enumerate(self.monitors)]
        return namespace(monitors).stack(verdicts, axis=-1)

    def observe(self, state: MonitoredState) -> Array:
        return self._extended(self.game.observe(state.game), state.monitors)

    def observe_varying(self, state: MonitoredState) -> Array:
        if len(self.spec.varying) != len(self.game.spec.varying) + self._width:
            return super().observe_varying(state)  # The game's own entries are all constant.
        return self._extended(self.game.observe_varying(state.game), state.monitors)

    def with_monitor(self, observation: Array, state: Array) -> Array:
        """Observations [..., D] as they would be in other monitor states; the two broadcast."""
        return self._extended(observation[..., : observation.shape[-1] - self._width], state)

    def legal(self, state: MonitoredState) -> Array:
        return self.game.legal(state.game)

    def begin(self, state: MonitoredState, starting: Array) -> MonitoredState:
        return state._replace(game=self.game.begin(state.game, starting))

    def release(self) -> None:
        self.game.release()

    def start_from(self, arrays: Mapping[str, np.ndarray]) -> MonitoredState:
        inner = self.game.start_from(arrays)
        return MonitoredState(inner, np.zeros(self.game.legal(inner).shape[:2], np.int32))

    def text(self, state: MonitoredState) -> str:
        marks = zip(state.monitors, self.accepts(state.monitors), strict=True)
        shown = ", ".join(f"q{q}{' (holds)' if holds else ''}" for q, holds in marks)
        return f"{self.game.text(state.game)}\nMonitors: {shown}"

    def draw(self, state: MonitoredState) -> Image.Image:
        return self.game.draw(state.game)

    @cached_property
    def _bits(self) -> np.ndarray:
        """[N, P]: what each of the game's propositions adds to each seat's letter."""
        bits = np.zeros((len(self.monitors), len(self.propositions)), np.int32)
        for seat, monitor in enumerate(self.monitors):
            for bit, name in enumerate(monitor.propositions):
                bits[seat, self.propositions.index(name)] = 1 << bit
        return bits

    @cached_property
    def _width(self) -> int:
        return self.spec.observation_size - self.game.spec.observation_size

    def _extended(self, seen: Array, state: Array) -> Array:
        if not self.temporally_extended:
            return seen
        xp = namespace(seen)
        code = state[..., None] if self.monitor_encoding == "index" else one_hot(state, self._width)
        rows = np.broadcast_shapes(seen.shape[:-1], state.shape)
        dtype = getattr(xp, self.spec.observation_low.dtype.name)
        parts = [xp.broadcast_to(xp.astype(x, dtype), (*rows, x.shape[-1])) for x in (seen, code)]
        return xp.concat(parts, axis=-1)


def monitored(game: Game[Any], **settings: Any) -> Monitored:
    """Attach monitors to a game: for its own objectives, unless `settings` give `formulas`."""
    if not game.propositions:
        raise UserError(f"{type(game).__name__} emits no propositions, so it takes no objectives.")
    _check_labels(game)
    played = override(game if isinstance(game, Monitored) else Monitored(game), settings, "task")
    if not (played.formulas or played.game.objectives):
        raise UserError(f"{type(game).__name__} has no objectives of its own: give `formulas`.")
    for objective in played.objectives:
        resolve("comparator", objective.comparator, COMPARATORS)
        compile_monitor(objective.formula, game.propositions)
    seats = set(range(game.spec.num_seats))
    for pair in played.exclusive_seats or ():
        if len(pair) != 2 or len(seats & set(pair)) != 2:
            raise UserError(
                f"exclusive_seats takes pairs of seats below {len(seats)}, such as [[0,1]], "
                f"not {list(pair)}."
            )
    return played


def attach(game: Game[Any], options: Mapping[str, Any], label: str) -> Game[Any]:
    """`override` for a game: it gains monitors if any option is one of theirs."""
    outer = options_of(game) if isinstance(game, Monitored) else {}
    inner = game.game if isinstance(game, Monitored) else game
    known = [*rules(inner), *(rules(Monitored) if inner.propositions else ())]
    own = {}
    for key, value in options.items():
        if canonical(key) in rules(Monitored).keys() - rules(inner).keys():
            outer[canonical(key)] = value
        else:
            own[resolve(f"{label} setting", key, known)] = value
    inner = override(inner, own, label)
    outer = {key: value for key, value in outer.items() if key not in rules(inner)}
    return monitored(inner, **outer) if outer else inner


def options_of(game: Game[Any]) -> dict[str, Any]:
    """The options from which `attach` makes this game again, with its objectives spelled out."""
    if not isinstance(game, Monitored):
        return values(game)
    spelled = zip(
        ("formulas", "thresholds", "comparators"), zip(*game.objectives, strict=True), strict=True
    )
    return values(game.game) | values(game) | dict(spelled)


def _check_labels(game: Game[Any]) -> None:
    labels = game.labels(game.reset(np.full((1, game.spec.reset_noise), 0.5, np.float32)))
    if labels.shape != (1, len(game.propositions)) or labels.dtype != bool or labels.any():
        raise UserError(
            f"The labels of {type(game).__name__} must be one bool for each of its "
            f"{len(game.propositions)} propositions, all false after a reset, not {labels!r}."
        )


def _separated(texts: Sequence[str] | None) -> list[str]:
    """A lone blank stays, to be refused as malformed; one after a last `;` does not."""
    return [
        part.strip() for text in texts or () for part in text.strip().removesuffix(";").split(";")
    ]


def _per_seat(name: str, given: Sequence[T], seats: int) -> Sequence[T]:
    if len(given) not in (1, seats):
        raise UserError(f"{seats} seats need {seats} {name} or one for all, not {len(given)}.")
    return list(given) * (seats // len(given))
