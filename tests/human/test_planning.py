"""The planners, against the game, SciPy's shortest paths, the real clones and hand-made plans."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import aht
import aht_envs
from aht.core.population import Population
from aht.core.trees import tree_index
from aht.human.planning import CoupledPlanner, coupled, coupled_planner, model_planner
from aht.human.planning.against_model import ModelPlanner
from aht.human.planning.coupled import CoupledSearch, coupled_search
from aht.human.planning.search import a_star
from aht.human.planning.world import Moment, World, is_served
from aht.learning.collector import Stream
from aht.learning.episodes import play_episodes
from aht.learning.side import Side
from aht.runs.config import Task
from aht.runs.teammates import gather
from aht.teammates.catalogue import scripted
from aht.teammates.clones import shipped
from aht.teammates.motion import pose
from aht_envs.overcooked import STUDY_OPTIONS
from aht_envs.overcooked.layouts import (
    COUNTER,
    EMPTY_POT,
    FULL_POT,
    NOTHING,
    ONION,
    PLATE,
    READY_POT,
    SOUP,
)
from aht_envs.overcooked.rules import DOWN, INTERACT, LEFT, RIGHT, STAY, UP
from support import assert_same

# XXPXX   cells 0 to 4
# O...O   5 to 9
# X...X   10 to 14
# XDXSX   15 to 19
CRAMPED = {"name": "cramped_room", **STUDY_OPTIONS["cramped_room"]}
GAME = Task.choose(CRAMPED).game


def moments(state, orders=2):
    rows = zip(
        pose(state.cell, state.facing).tolist(), state.held.tolist(), state.tiles, strict=True
    )
    return [Moment(tuple(p), tuple(h), tiles.tobytes(), orders) for p, h, tiles in rows]


def cramped(held=(NOTHING, NOTHING), changes=None):
    poses, tiles = (pose(11, UP), pose(8, UP)), GAME.kitchen.tiles.tolist()
    return Moment(poses, held, bytes((changes or {}).get(*pair) for pair in enumerate(tiles)), 2)


def dealt(game, envs):
    return game.reset(np.random.default_rng(0).random((envs, game.spec.reset_noise)))


@pytest.mark.parametrize("task", STUDY_OPTIONS)
def test_the_search_steps_as_the_game_does(task):
    game, random = aht_envs.make(task), np.random.default_rng(0)
    world, state, served = World(game.layout), dealt(game, 100), 0
    for _ in range(100):
        actions = np.minimum(random.integers(8, size=(100, 2)), INTERACT)
        stepped = list(map(world.step, moments(state), map(tuple, actions.tolist())))
        state, outcome = game.step(state, actions, None)
        left = 2 - outcome.base_reward[:, 0] // 20
        assert stepped == [m._replace(orders=n) for m, n in zip(moments(state), left, strict=True)]
        served += outcome.base_reward.any()
    assert served


def test_a_star_finds_cheapest_routes_with_an_inconsistent_estimate():
    random = np.random.default_rng(0)
    for _ in range(100):
        costs = random.integers(1, 9, (25, 25)) * (random.random((25, 25)) < 0.12)
        exact = dijkstra(costs.T, indices=24)
        estimate = np.minimum(exact, 999) * random.integers(2, size=25)
        edges = [[(end, row[end], end) for end in np.flatnonzero(row)] for row in costs]
        route = a_star(0, edges.__getitem__, estimate.__getitem__, lambda n: n == 24, 1000)
        assert (route.cost if route else np.inf) == exact[0]
        assert not route or costs[0, route.first] + exact[route.first] == exact[0]


def test_a_star_gives_up_at_its_limit():
    line = (0, lambda n: [(n + 1, 1, "on")], lambda n: 0, lambda n: n == 10)
    assert a_star(*line, 10) == (10, 10, "on")
    assert a_star(*line, 9) is None


def test_joint_plans_worked_by_hand():
    plan, pot = coupled_search(GAME.layout).joint.plan, pose(7, UP)
    # No conflict: it ends with the nearer chef's interact.
    side_by_side = plan((pose(11, UP), pose(8, UP)), (pose(6, LEFT), pose(8, RIGHT)))
    assert side_by_side.actions == ((UP, RIGHT), (LEFT, INTERACT))
    # Both want the pot, and the one who arrives facing it goes first.
    in_turn = plan((pose(6, UP), pose(12, UP)), (pot, pot))
    assert in_turn.actions == ((STAY, UP), (STAY, INTERACT))
    # To swap the ends of the top row, one goes round: 2 + 4 moves, and the other is done first.
    around = plan((pose(6, UP), pose(8, UP)), (pose(8, RIGHT), pose(6, LEFT)))
    assert len(around.actions) == 3
    assert around.actions[0] in {(RIGHT, DOWN), (DOWN, LEFT)}


@pytest.mark.parametrize("task", ["cramped_room", "coord_ring"])
def test_every_joint_plan_reaches_a_goal_without_a_collision(task):
    search = coupled_search(aht_envs.make(task).layout)
    world, goals = search.world, [g for some in search.errands.stations.values() for g in some]
    starts = [
        (a, b) for a, b in product(world.motion.poses[::3].tolist(), repeat=2) if a // 4 != b // 4
    ]
    for poses, ends in product(starts, product(goals, repeat=2)):
        if (plan := search.joint.plan(poses, ends)) is None:
            assert ends[0] // 4 == ends[1] // 4
            continue
        for actions in plan.actions:
            before, poses = poses, world.move(poses, actions)
            assert poses == tuple(world.after[p][a] for p, a in zip(before, actions, strict=True))
        assert before == plan.last_poses
        assert [INTERACT in actions for actions in plan.actions].index(True) == len(
            plan.actions
        ) - 1
        assert all(poses[seat] == ends[seat] for seat in (0, 1) if actions[seat] == INTERACT)


def test_errands_follow_what_a_chef_holds():
    errands = coupled_search(GAME.layout).errands

    def targets(held, pot):
        goals = errands.goals(pose(8, UP), held, cramped(changes={2: pot}).tiles)
        return {errands.ahead[goal] for goal in goals}

    assert targets(NOTHING, EMPTY_POT) == {5, 9, 16}
    assert targets(ONION, FULL_POT + 1) == targets(PLATE, EMPTY_POT) == {2}
    assert targets(ONION, FULL_POT) == {9}  # The nearest pile, to wait at.
    assert targets(SOUP, EMPTY_POT) == {18}


def test_the_estimates_worked_by_hand():
    estimates = coupled_search(GAME.layout).estimates
    assert estimates.trips == {"PS": 3, "DP": 3, "OP": 3, "PO": 2}
    assert estimates.walking(cramped()) == (2 * 3 + 2 * 3 + 6 * 3) / 2
    assert estimates.walking(cramped((ONION, PLATE), {2: EMPTY_POT - 2})) == (6 + 3 + 3 * 3) / 2
    assert estimates.walking(cramped((SOUP, NOTHING), {2: FULL_POT, 1: COUNTER + PLATE})) == 3 / 2
    # Seven steps of cooking, one to take the soup and three to serve it.
    assert estimates.cooking(cramped((SOUP, PLATE), {2: READY_POT + 7})) == 11


@pytest.mark.parametrize(("task", "cases"), [("cramped_room", 25), ("asymm_advantages", 4)])
def test_the_estimates_never_cost_a_plan_a_step(task, cases):
    game = aht_envs.make(task)
    search, planned = coupled_search(game.layout), 0
    for moment in moments(dealt(game, cases)):
        blind = a_star(moment, search.edges, lambda _: 0, is_served, 10**6)
        route = search.route(moment)
        assert (route and route.cost) == (blind and blind.cost)
        assert not blind or search.estimates.best(moment) <= blind.cost
        planned += bool(blind)
    assert planned > cases / 2


@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.slow)])
def test_coupled_planners_score_in_the_cramped_room(backend):
    scores = aht.score(
        "coupled_planner", CRAMPED, teammates="coupled_planner", episodes=2, backend=backend
    )
    assert scores["score"] >= 220


def test_remembered_searches_change_no_route():
    moment = cramped()
    for _ in range(35):  # The first soup, and the start of the second.
        search = CoupledSearch(GAME.layout)
        route = search.route(moment)
        assert route == coupled_search(GAME.layout).route(moment)
        moment = search.world.step(moment, route.first)._replace(orders=2)


def test_without_a_plan_they_guess():
    """Both hold an onion, and the pot is full."""
    state = dealt(GAME, 1)._replace(held=np.full((1, 2), ONION))
    state.tiles[0, 2] = READY_POT
    sight = tree_index(CoupledPlanner.view(GAME, state), 0)
    odds = coupled_planner(GAME).agent._odds(sight)
    np.testing.assert_array_equal(odds, [[0.25] * 4 + [0, 0]] * 2)

    clone = shipped(GAME, "human_clone")
    still = clone.params | {"actor.out.bias": 1000 * np.eye(6, dtype=np.float32)[STAY]}
    agent, params = model_planner(GAME, aht.Policy(replace(clone.agent, unstuck=False), still))
    inputs = aht.Inputs(sight, None, np.ones(2, bool), None, None, None)
    odds, _ = agent._decide(params, agent.initial_memory(2), inputs)
    np.testing.assert_allclose(odds, [[0.2] * 5 + [0]] * 2)


@pytest.mark.parametrize(("seat", "backend"), [(0, "torch"), (1, "jax")])
def test_the_model_planner_foresees_its_model_exactly(seat, backend, monkeypatch):
    game, clone = replace(GAME, max_steps=150), shipped(GAME, "human_proxy", greedy=True)
    planner, asked = model_planner(game, clone), []
    search = planner.agent.search(planner.params, seat)
    route = search.route
    monkeypatch.setattr(search, "route", lambda node: asked.append(node) or route(node))
    sides = tuple(Side(Population.of(*policy)) for policy in (planner, clone))
    played = play_episodes([Stream(game, sides, 1, seat)], backend, filmed=slice(1))

    assert [node[0] for node in asked] == moments(played.films[0])[:-1]
    for node, actual in pairwise(asked):
        moment, streak = search.step(node, route(node).first)
        assert (moment._replace(orders=2), streak) == actual
    stuck = [node for node in asked if len(node[1] or ()) == 3]
    assert any(search.partner.action(*node) != search.partner.action(node[0], ()) for node in stuck)
    assert played.returns[0, 0] >= 60


@pytest.mark.slow
def test_knowing_the_partner_beats_assuming_a_planner():
    def score(ego):
        return aht.score(ego, CRAMPED, teammates="human_proxy_greedy", episodes=2)["score"]

    assert min(score("proxy_planner"), score("model_planner")) > score("coupled_planner")


def test_planners_are_teammates_that_a_run_stores(tmp_path):
    task, names = CRAMPED | {"max_steps": 8}, ["coupled_planner", "model_planner"]
    options = {"preset": "smoke", "backend": "torch", "out": tmp_path / "run"}
    algo = {"name": "ppo_ego", "num_envs": 2, "num_steps": 8, "num_minibatches": 1}
    run = aht.train(algo, task, teammates=names, steps=16, **options)
    (file,) = run.path.rglob("teammates.safetensors")
    stored, named = (gather(source, Task.choose(task)) for source in (file, names))
    assert [bank.agent for bank in stored.banks] == [bank.agent for bank in named.banks]
    assert isinstance(stored.banks[1].agent, ModelPlanner)
    assert hash(stored.banks[1].agent) == hash(named.banks[1].agent)
    assert_same(stored.params, named.params)


def test_planners_are_listed_but_never_met_unasked():
    names = {"coupled_planner", "model_planner", "proxy_planner"}
    assert not names & scripted(GAME).keys()
    assert names <= {name for group in aht.list("cramped_room").values() for name in group}


def test_what_cannot_be_planned_is_refused(monkeypatch):
    for name in ("coupled_planner", "model_planner"):
        with pytest.raises(aht.UserError, match="never use counters"):
            aht.score(name, "forced_coord")
    hall = "/".join(["XXPXXXXXXXX", "O.........S", *["X.........X"] * 7, "XXDXXXXXXXX"])
    with pytest.raises(aht.UserError, match=r"72 floor cells.*limit is 64"):
        coupled_planner(aht_envs.make("overcooked", layout=hall))
    with pytest.raises(aht.UserError, match="play Overcooked"):
        coupled_planner(aht_envs.make("hanabi"))
    with pytest.raises(aht.UserError, match="orders must be at most 3"):
        coupled_planner(GAME, orders=1000)
    with pytest.raises(aht.UserError, match="made for another game"):
        aht.score(coupled_planner(GAME), "coord_ring")

    clone = shipped(GAME, "human_clone")
    recurrent = clone._replace(agent=replace(clone.agent, network="gru"))
    elsewhere = shipped(aht_envs.make("coord_ring"), "human_clone")
    for model in (recurrent, elsewhere, scripted(GAME)["random"], "human_clone"):
        with pytest.raises(aht.UserError, match="feed-forward clone"):
            model_planner(GAME, model)

    monkeypatch.setattr(coupled, "MAX_EXPANSIONS", 100)
    monkeypatch.setattr(coupled, "coupled_search", CoupledSearch)
    with pytest.raises(aht.UserError, match="too large"):
        coupled_planner(GAME)
