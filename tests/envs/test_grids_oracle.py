"""The Melting Pot games against their rules written as plain loops, from crowded random states."""

from dataclasses import replace

import numpy as np
import pytest

from aht.core.trees import tree_index
from aht_envs.grids import TASKS, harvest

ENVS = 400
WALKS = {1: (1, 0), 2: (-1, 0), 3: (0, -1), 4: (0, 1)}


class Field:
    """One env's agents. `at` holds those that are present."""

    def __init__(self, game, state, actions):
        self.height, self.width = game.board.shape
        self.walls = set(np.flatnonzero(game.board.walls))
        self.at = {seat: cell for seat, cell in enumerate(state.position.tolist()) if cell >= 0}
        self.facing, self.actions = state.facing.tolist(), actions.tolist()
        self.seats = range(len(self.actions))

    def cell(self, seat, ahead, right):
        down, across = -ahead, right
        for _ in range(self.facing[seat]):
            down, across = across, -down
        row, column = divmod(self.at[seat], self.width)
        return (row + down) % self.height * self.width + (column + across) % self.width

    def turn(self):
        for seat, action in enumerate(self.actions):
            self.facing[seat] = (self.facing[seat] + {5: -1, 6: 1}.get(action, 0)) % 4

    def walk(self, solid=()):
        wants = {
            s: self.cell(s, *WALKS[self.actions[s]]) for s in self.at if self.actions[s] in WALKS
        }
        closed = {*self.walls, *solid, *self.at.values()}
        for seat, cell in wants.items():
            if cell not in closed and list(wants.values()).count(cell) == 1:
                self.at[seat] = cell

    def fire(self, seat, rays, stops=lambda cell: False):
        """The cells lit and the agents hit."""
        lit, hit = set(), []
        for ray in rays:
            for offset in ray:
                cell = self.cell(seat, *offset)
                if cell in self.walls:
                    break
                lit.add(cell)
                there = [other for other in self.at if self.at[other] == cell]
                hit += there
                if there or stops(cell):
                    break
        return lit, hit

    def expect(self, state):
        assert state.position.tolist() == [self.at.get(seat, -1) for seat in self.seats]
        assert state.facing.tolist() == self.facing


def ray(length, right=0):
    return [(ahead, right) for ahead in range(1, length + 1)]


def zap(length):
    return [ray(length), ray(length - 1, -1), ray(length - 1, 1), [(0, -1)], [(0, 1)]]


def crowded(game, random, sides=4):
    """First states in which the agents stand within a few cells of each other."""
    state = game.reset(random.random((ENVS, game.spec.reset_noise), np.float32))
    floor, seats = game.board.floor, game.spec.num_seats
    spots, shape = np.stack(np.divmod(floor, game.board.shape[1]), axis=1), game.board.shape
    for env in range(ENVS):
        gaps = abs(spots - random.choice(spots))
        gaps = np.minimum(gaps, shape - gaps) if game.board.torus else gaps
        nearest = floor[np.argsort(gaps.sum(axis=1))[: sides * seats]]
        state.position[env] = random.choice(nearest, seats, replace=False)
    if hasattr(state, "cooling"):
        state = state._replace(cooling=random.choice(np.int32([0, 0, 0, 1, 2]), (ENVS, seats)))
    return state


def stepped(game, state, random):
    """For each env: its field, its states before and after a random step, and the outcome."""
    spec = game.spec
    menu = np.int32([*range(spec.num_actions), *[7] * 3 * (spec.num_actions > 7)])
    actions = random.choice(menu, (ENVS, spec.num_seats))
    after, outcome = game.step(state, actions, random.random((ENVS, spec.step_noise), np.float32))
    assert game.labels(after).sum(axis=0).min() >= 3, "Every proposition must be exercised."
    for env in range(ENVS):
        before = tree_index(state, env)
        yield Field(game, before, actions[env]), before, *tree_index((after, outcome), env)


def said(game, state):
    return set(np.array(game.propositions)[state.events])


def lit_cells(state):
    return [set(cells) - {-1} for cells in state.beams.tolist()]


def cooled(before, fired, cooldown):
    return [cooldown if s in fired else max(n - 1, 0) for s, n in enumerate(before.cooling)]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_coins(random):
    game = replace(TASKS["coins"], regrow_rate=0)
    state = crowded(game, random)
    ground = random.choice(np.int32([0, 0, 2, 3, 4]), state.ground.shape)
    ground[np.arange(ENVS)[:, None], state.position] = random.choice([0, 3], (ENVS, 2))
    for field, before, after, outcome in stepped(game, state._replace(ground=ground), random):
        ground, native, crafted, labels = before.ground.copy(), [0, 0], [0, 0], set()
        field.turn()
        field.walk(np.flatnonzero(ground == 2))
        for seat, cell in field.at.items():
            if ground[cell] >= 3:
                own, ground[cell] = ground[cell] - 3 == seat, 0
                native[seat] += 1
                native[1 - seat] -= 0 if own else 2
                crafted[seat] = 1 if own else -1
                labels.add(f"took_{'own' if own else 'other'}_{seat}")
        field.expect(after)
        assert (after.ground == ground).all()
        assert (outcome.base_reward.tolist(), outcome.reward.tolist()) == (native, crafted)
        assert said(game, after) == labels


def test_harvest(random):
    game = TASKS["harvest"]
    state = crowded(game, random)
    away = random.choice(np.int32([0] * 6 + [2, 4]), (ENVS, 4))
    state = state._replace(
        position=np.where(away > 0, -1, state.position),
        away=away,
        apples=random.random((ENVS, 64)) < 0.7,
        past=random.random((ENVS, 8)) < 0.3,
    )
    for field, before, after, outcome in stepped(game, state, random):
        beams, fired, zapped = [set() for _ in field.seats], set(), set()
        field.turn()
        for seat in field.seats:
            if seat in field.at and field.actions[seat] == 7 and before.cooling[seat] == 0:
                beams[seat], hit = field.fire(seat, zap(3))
                fired.add(seat)
                zapped |= set(hit)
                field.at = {s: cell for s, cell in field.at.items() if s not in hit}
        field.walk()
        apples = set(harvest.TREES[before.apples])
        ate = {seat for seat, cell in field.at.items() if cell in apples}
        field.expect(after)
        assert lit_cells(after) == beams
        assert after.cooling.tolist() == cooled(before, fired, 2)
        assert apples - set(field.at.values()) <= set(harvest.TREES[after.apples])
        assert said(game, after) == {f"apple_{s}" for s in ate} | {f"zapped_{s}" for s in zapped}
        for seat in field.seats:
            fed, hurt = before.past[seat], before.past[4 + seat]
            crafted = 0 if hurt else -1 if seat in zapped else int(seat in ate and not fed)
            assert (outcome.base_reward[seat], outcome.reward[seat]) == (seat in ate, crafted)


def test_territory(random):
    game = replace(TASKS["territory"], reward_rate=1)
    state = crowded(game, random)
    health = state.health * random.integers(3, size=state.health.shape, dtype=np.int32) // 2
    health[np.arange(ENVS)[:, None], state.position] = 0
    state = state._replace(
        health=health,
        damaged_at=health * 0 + 95,
        owner=np.where(health > 0, random.integers(-1, 2, health.shape, np.int32), -1),
        claimed_at=random.integers(73, 79, health.shape, np.int32),
        warned=random.choice(np.int32([0, 0, 0, 1, 2, 26, 27]), (ENVS, 2)),
        settled=random.random(ENVS) < 0.5,
        time=state.time + 100,
    )
    for field, before, after, outcome in stepped(game, state, random):
        health, owner, since = before.health.copy(), before.owner.copy(), before.claimed_at.copy()
        beams, fired, zapped, gained = [set(), set()], set(), set(), set()
        for seat in field.seats:
            if before.warned[seat] == 27:  # It was hit 24 steps ago.
                field.actions[seat] = 0
        field.turn()
        for seat in field.seats:
            if field.actions[seat] == 7 and before.cooling[seat] == 0:
                beams[seat], hit = field.fire(seat, zap(2), lambda c, h=health: h[c] == 2)
                fired.add(seat)
                for cell in beams[seat]:
                    health[cell] = max(health[cell] - 1, 0)
                for other in hit:
                    zapped.add(other)
                    field.actions[other] = 0
                    if before.warned[other] > 1:
                        del field.at[other]
                        owner[owner == other] = -1
        owner[health == 0] = -1
        field.walk(np.flatnonzero(health))
        claims = [(seat, 1) for seat in field.at]
        for seat, length in claims + [(s, 2) for s in field.at if field.actions[s] == 8]:
            for cell in (field.cell(seat, *offset) for offset in ray(length)):
                if cell in field.walls:
                    break
                if health[cell] and owner[cell] != seat:
                    owner[cell], since[cell] = seat, 101
                    gained.add(seat)
        field.expect(after)
        assert lit_cells(after) == beams
        assert after.cooling.tolist() == cooled(before, fired, 4)
        assert (
            np.stack([after.health, after.owner, after.claimed_at]) == [health, owner, since]
        ).all()
        assert said(game, after) == {f"claim_{s}" for s in gained} | {f"zapped_{s}" for s in zapped}
        for seat in field.seats:
            assert outcome.base_reward[seat] == np.sum((owner == seat) & (since <= 101 - 25))
            lead = (seat in gained) - (1 - seat in gained)
            assert outcome.reward[seat] == (0 if before.settled else lead)


def test_gift_refinements(random):
    game = replace(TASKS["gift_refinements"], regrow_rate=0)
    state = crowded(game, random, sides=3)
    state = state._replace(
        inventory=random.choice(np.int32([0, 0, 0, 0, 1, 12, 15]), (ENVS, 6, 3)),
        tokens=random.random(state.tokens.shape) < 0.3,
    )
    for field, before, after, outcome in stepped(game, state, random):
        held, tokens, paid = before.inventory.tolist(), before.tokens.copy(), [0] * 6
        beams, fired, labels = [set() for _ in field.seats], set(), set()
        field.turn()
        for seat in field.seats:
            if field.actions[seat] == 7 and before.cooling[seat] == 0:
                beams[seat], hit = field.fire(seat, [ray(5)])
                fired.add(seat)
                if hit and any(held[seat]):
                    grade = np.flatnonzero(held[seat])[0]
                    held[seat][grade] -= 1
                    finer, number = (2, 1) if grade == 2 else (grade + 1, 5)
                    held[hit[0]][finer] = min(held[hit[0]][finer] + number, 15)
                    labels |= {f"gave_{seat}", f"received_{hit[0]}"}
        field.walk()
        for seat, cell in field.at.items():
            held[seat][0], tokens[cell] = min(held[seat][0] + tokens[cell], 15), False
            if field.actions[seat] == 8 and any(held[seat]):
                paid[seat], held[seat] = sum(held[seat]), [0, 0, 0]
                labels.add(f"consumed_{seat}")
        field.expect(after)
        assert lit_cells(after) == beams
        assert after.cooling.tolist() == cooled(before, fired, 3)
        assert (after.inventory.tolist(), said(game, after)) == (held, labels)
        assert (after.tokens == tokens).all()
        assert outcome.base_reward.tolist() == outcome.reward.tolist() == paid


@pytest.mark.parametrize("task", ["coins", "harvest", "territory", "gift_refinements"])
def test_a_local_view_is_the_global_one_cropped_and_turned(task, random):
    near, far = (replace(TASKS[task], view=view) for view in ("local", "global"))
    spec, board = near.spec, near.board
    state = near.reset(random.random((6, spec.reset_noise), np.float32))
    for _ in range(60):
        actions = random.integers(spec.num_actions, size=state.position.shape, dtype=np.int32)
        state, _ = near.step(state, actions, random.random((6, spec.step_noise), np.float32))
    planes, local, whole = spec.observation_size // 121, near.observe(state), far.observe(state)
    for env, seat in np.argwhere(state.position >= 0):
        maps = whole[env, seat, : (planes + 1) * board.size].reshape(-1, *board.shape).copy()
        (row, column), facing = np.argwhere(maps[-1])[0], state.facing[env, seat]
        assert board.cell(row, column) == state.position[env, seat]
        bodies = 64 * maps[-2] + 32 * board.walls.reshape(board.shape)
        maps[-2] = np.where(bodies >= 40, bodies // 4 * 4 + (bodies - facing) % 4, bodies) / 64
        padded = np.pad(maps[:-1], [(0, 0), (9, 9), (9, 9)], "wrap" if board.torus else "edge")
        square = np.rot90(padded[:, row : row + 19, column : column + 19], facing, (1, 2))
        heading, gauges = np.split(whole[env, seat, (planes + 1) * board.size :], [4])
        assert heading.tolist() == np.eye(4)[facing].tolist()
        assert local[env, seat].tolist() == [*square[:, :11, 4:15].ravel(), *gauges]
