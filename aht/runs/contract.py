"""Check that a game or an agent keeps the promises that training relies on."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from aht.core.backend import BACKENDS, load_backend
from aht.core.noise import Noise
from aht.core.population import Policy, Population
from aht.core.trees import named_leaves, tree_index, tree_map, tree_stack
from aht.learning.collector import Stream
from aht.learning.side import Side
from aht.runs.config import Choice, Task
from aht.runs.teammates import gather
from aht.teammates.simple import uniform
from aht_envs import Game, TurnBasedGame, UserError

ENVS, MAX_AGENT_STEPS = 8, 60


def check(task: Choice, *, agent: Any = None) -> str:
    """Test a game's contract, or an agent's on that game, on every installed backend.

    The first broken promise raises `UserError`.
    """
    chosen = Task.choose(task)
    game, backends = chosen.game, [name for name in BACKENDS if find_spec(name)]
    if agent is None and not game.on_host:
        _check_game(game, backends)
    policy = uniform(game.spec.num_actions) if agent is None else gather(agent, chosen).policy(0)
    _check_agent(game, policy, backends)
    subject = chosen.name if agent is None else "The agent"
    return f"{subject} keeps the contract on {' and '.join(backends)}."


def _require(condition: Any, promise: str) -> None:
    if not condition:
        raise UserError(f"Contract broken: {promise}.")


def _require_same(first: Any, second: Any, promise: str, *, values: bool = True) -> None:
    ours, theirs = dict(named_leaves(first)), dict(named_leaves(second))
    _require(ours.keys() == theirs.keys(), f"{promise} (the fields differ)")
    for name, array in ours.items():
        forms = [f"{x.dtype}{list(x.shape)}" for x in (array, theirs[name])]
        _require(forms[0] == forms[1], f"{promise} ({name} is {forms[0]}, then {forms[1]})")
        tolerance = 1e-6 if array.dtype.kind == "f" else 0
        close = not values or np.allclose(array, theirs[name], rtol=tolerance, atol=tolerance)
        _require(close, f"{promise} ({name} differs)")


def _attempt(where: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except UserError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise UserError(f"Contract broken: it must run on {where} ({cause}).") from error


def _read_only(array: np.ndarray) -> np.ndarray:
    copy = np.array(array)
    copy.flags.writeable = False
    return copy


def _everywhere(function: Callable[..., Any], backends: Sequence[str]) -> Callable[..., Any]:
    """`function` on read-only NumPy arrays, checked against each backend and one env alone."""
    compiled = {name: load_backend(name).jit(function) for name in backends}

    def call(*arguments: Any) -> Any:
        expected = _attempt("read-only NumPy arrays", function, *tree_map(_read_only, arguments))
        alone = _attempt("one env", function, *tree_index(arguments, slice(-1, None)))
        _require_same(tree_index(expected, slice(-1, None)), alone, "envs are independent and pure")
        for name, there in compiled.items():
            backend = load_backend(name)
            found = _attempt(name, there, *tree_map(backend.asarray, arguments))
            _require_same(expected, tree_map(backend.to_numpy, found), f"NumPy and {name} agree")
        return expected

    return call


def _check_game(game: Game[Any], backends: Sequence[str]) -> None:
    spec, random = game.spec, np.random.default_rng(0)
    look = _everywhere(
        lambda s: (game.observe(s), game.legal(s), game.observe_varying(s)), backends
    )
    step = _everywhere(game.step, backends)
    noise = random.random((ENVS, spec.reset_noise), np.float32)
    noise[0], noise[1] = 0, 1 - 2**-24
    state, ended = _everywhere(game.reset, backends)(noise), np.zeros(ENVS, bool)
    seats, low, high = (ENVS, spec.num_seats), spec.observation_low, spec.observation_high
    views = (np.empty((*seats, len(low)), low.dtype), np.empty((*seats, spec.num_actions), bool))
    outcomes = (np.empty(seats, np.float32),) * 2 + (ended,) * 2
    for _ in range(spec.max_steps):
        seen, legal, varying = look(state)
        _require_same(views, (seen, legal), "observations and masks fit the spec", values=False)
        _require(((low <= seen) & (seen <= high))[~ended].all(), "observations stay within bounds")
        _require_same(seen[..., spec.varying], varying, "observe_varying agrees with observe")
        _require(legal[~ended].any(axis=-1).all(), "every seat has a legal action")
        actions = np.argmax(legal * (1 + random.random(legal.shape)), axis=-1).astype(np.int32)
        after, outcome = step(state, actions, random.random((ENVS, spec.step_noise), np.float32))
        _require_same(state, after, "a step keeps the state's form", values=False)
        _require_same(outcomes, tuple(outcome), "an Outcome has the stated form", values=False)
        _require(not (outcome.terminated & outcome.truncated).any(), "an end is of one kind")
        state, ended = after, ended | outcome.terminated | outcome.truncated
        if ended.all():
            break
    _require(ended.all(), "every episode ends within max_steps")


def _check_agent(game: Game[Any], policy: Policy, backends: Sequence[str]) -> None:
    """Two copies play each other inside the collector, as the members of a bank do."""
    twins = Population.join([Population.of(*policy, name) for name in "ab"]).cast(np.float32)
    stream = Stream(game, (Side(twins, game.spec.num_seats, in_blocks=True),), ENVS)
    records = [_attempt(name, _record, stream, name) for name in backends]
    for track, memory in records:
        _require(track.action.dtype == np.int32, "actions are int32")
        chosen = np.arange(game.spec.num_actions) == track.action[..., None]
        # Elsewhere a masked action is a harmless no-op, and the benchmark's foragers take some.
        strict = game.on_host or isinstance(game, TurnBasedGame)
        _require((chosen & (track.inputs.legal | (not strict))).any(-1).all(), "actions are legal")
        likely = (track.probability > 0) & (track.probability <= 1 + 1e-6)
        _require(likely.all(), "an action's probability is in (0, 1]")
        _require_same(
            stream.init(np.float32).memories, memory, "memory keeps its form", values=False
        )
    if not (game.on_host or policy.agent.on_host):
        _require_same(records[0][0], records[-1][0], "the backends agree")


def _record(stream: Stream, backend: str) -> Any:
    def play(state: Any, constants: Any) -> tuple[Any, Any]:
        params, carry, zero = constants
        steps = min(stream.game.spec.max_steps + 2, MAX_AGENT_STEPS)
        carry, rollout = stream.with_params(params).collect(carry, steps, Noise(zero, zero))
        return state, (rollout.tracks[0], carry.memories)

    constants = tree_stack([(stream.params, stream.init(np.float32), np.int32(0))])
    return tree_index(load_backend(backend).compile(play, (), constants).run(1), (0, 0))
