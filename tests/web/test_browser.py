"""Scripts play whole games in headless Chromium, and the stored episodes replay exactly."""

import json
import shutil
import threading
from itertools import cycle
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from aht.core.trees import tree_index
from aht.runs.config import Task
from aht.web.faces import face_type
from aht.web.play import serve
from aht_envs.overcooked import STUDY_OPTIONS
from web.visitors import PATIENCE, SHORT_LBF, forage, protocol

FLAGS = "gpu", "quic", "background-networking", "component-update", "sync"
NO_PAUSES = "{ const wait = setTimeout; setTimeout = (f, ms) => wait(f, Math.min(ms, 20)); }"
KEYS = {name: f"Arrow{name.title()}" for name in ("up", "down", "left", "right")}
KEYS |= {"use": "Space", "wait": "q"}
HEADINGS = {"up": (0, -1), "down": (0, 1), "right": (1, 0), "left": (-1, 0)}
MARKUP = '<img src=x onerror="document.body.remove()"><b>&amp;'

expect.set_options(timeout=1000 * PATIENCE)
by_hand = pytest.mark.parametrize(("device", "seat"), [("keyboard", 0), ("mouse", 1)])


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{flag}" for flag in FLAGS)]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


class Tab:
    """A page, with every game frame that it has been sent."""

    def __init__(self, page):
        self.page, self.frames, self.faults, self.requests = page, [], [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.add_init_script(NO_PAUSES)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("websocket", lambda socket: socket.on("framereceived", self._note))

    def _note(self, text):
        if (message := json.loads(text))["screen"] == "game":
            self.frames.append(message)

    def until(self, condition):
        """The newest frame, once the page shows one whose `state` and `step` meet a condition."""
        shown = "const {state, step} = document.querySelector('#stage')?.dataset ?? {}"
        self.page.wait_for_function(f"() => {{ {shown}; return {condition}; }}", polling=5)
        return self.frames[-1]

    def click(self, selector, x=0.5, y=0.5):
        box = self.page.locator(selector).first.bounding_box()
        self.page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])

    def click_cell(self, x, y):
        self.click("#grid > :first-child", x + 0.5, y + 0.5)

    def proceed(self, device="keyboard"):
        self.page.keyboard.press("Enter") if device == "keyboard" else self.click("#proceed")

    def begin(self, device="keyboard"):
        self.until("state == 'ready'")
        self.proceed(device)
        return self.until("state == 'playing' || state == 'over'")


@pytest.fixture
def tab(browser):
    context = browser.new_context(reduced_motion="reduce")
    yield (tab := Tab(context.new_page()))
    context.close()
    assert tab.faults == []
    assert all(url.startswith("http://127.0.0.1:") for url in tab.requests)


@pytest.fixture
def replayed(tab, exported):
    """Checks the one stored game against all that the page was shown. Gives the person's moves."""

    def check(site, seat):
        (recording,) = exported(site.database).values()
        (episode,), replay = recording.episodes, recording.replay()
        np.testing.assert_array_equal(replay.rewards, episode.rewards)
        assert replay.ended[-1]
        assert episode.people == (seat == 0, seat == 1)
        face, steps = (
            face_type(Task(recording.task, recording.game))(recording.game, seat),
            len(episode),
        )
        states = [tree_index(replay.states, t) for t in range(steps)]
        states.append(tree_index(replay.last_states, 0))
        assert {frame["step"] for frame in tab.frames} == set(range(steps + 1))
        for frame in tab.frames:
            assert frame["board"] == json.loads(json.dumps(face.board(states[frame["step"]])))
        score = face.points(float(episode.rewards[:, seat].sum()))
        assert tab.page.inner_text("#score").split()[0] == str(score)
        expect(tab.page.locator("#status")).to_contain_text("Game over")
        return episode.actions[:, seat].tolist(), score

    return check


@by_hand
def test_lbf(start, tab, replayed, device, seat):
    site = start(SHORT_LBF | {"max_steps": 20}, "seq_agent_lexi", seat=seat)
    tab.page.goto(site.url)
    frame, chosen = tab.begin(device), []
    while not frame["over"]:
        chosen.append(forage(frame) if frame["step"] else 0)
        name = ["wait", "up", "down", "left", "right", "use"][chosen[-1]]
        you = frame["board"]["players"][0]
        if device == "keyboard":
            tab.page.keyboard.press(KEYS[name])
        elif name == "use":
            food = next(food for food in frame["board"]["foods"] if not food["eaten"])
            tab.click_cell(food["x"], food["y"])
        elif name == "wait":
            tab.click_cell(you["x"], you["y"])
        else:
            tab.click(f"#{name}")
        frame = tab.until(f"step == {len(chosen)}")
        if len(chosen) == 3:
            tab.page.reload()
            assert tab.until("state == 'playing'") == frame
    actions, score = replayed(site, seat)
    assert actions == chosen
    assert score > 0


@by_hand
def test_overcooked(start, tab, replayed, device, seat):
    """The partner stands still, and holds each step until it is let go, so no key comes late."""
    gate, is_gated = threading.Semaphore(0), threading.Event()

    def statue(observation, mask):
        assert not is_gated.is_set() or gate.acquire(timeout=PATIENCE)
        return 4

    def tick():
        step = tab.frames[-1]["step"]
        gate.release()
        return tab.until(f"step > {step}")

    starts = {"start_cells": (1, 1, 2, 1) if seat == 0 else (2, 1, 1, 1), "max_steps": 150}
    kitchen = {"name": "overcooked", "layout": "XPXX/O..S/X.DX/XXXX"}
    site = start(kitchen | STUDY_OPTIONS["cramped_room"] | starts, statue, seat=seat, step_ms=10)
    is_gated.set()
    tab.page.goto(site.url)
    tab.begin(device)
    chosen = []

    def do(*names):
        you = tab.frames[-1]["board"]["players"][0]
        if device == "mouse" and names == ("use",):
            tab.click("#use")
        elif device == "mouse":
            tab.click_cell(*np.add((you["x"], you["y"]), HEADINGS[names[0]]).tolist())
        for name in names:
            if device == "keyboard":
                tab.page.keyboard.press(KEYS[name])
            chosen.append([*HEADINGS, "wait", "use"].index(name))
        while tick()["actions"][0] != chosen[-1]:
            pass

    try:
        for _ in range(3):
            do("left", "use"), do("up", "use")
        do("right"), do("down", "use"), do("left")
        while tick()["board"]["pots"][0]["cooked"] < 1:
            pass
        expect(tab.page.locator("#grid")).to_contain_text("Ready!")
        do("up", "use"), do("right")
        do("use")
    finally:
        gate.release(150)
    tab.until("state == 'over'")
    actions, score = replayed(site, seat)
    assert ([action for action in actions if action != 4], score) == (chosen, 20)


@pytest.mark.parametrize(
    ("task", "device", "seat"), [("mini-hanabi", "keyboard", 0), ("hanabi", "mouse", 1)]
)
def test_hanabi(start, tab, replayed, task, device, seat):
    site = start(task, "iggi", seat=seat)
    tab.page.goto(site.url)
    tab.begin(device)
    chosen, kinds, step = [], cycle(["colour", "discard", "rank", "play"]), -1
    turn = "document.querySelector('#play-1:enabled')"
    while not (frame := tab.until(f"state == 'over' || step > {step} && {turn}"))["over"]:
        step, log = frame["step"], frame["log"]
        assert not any("card" in held for held in frame["board"]["hands"][0])
        if log:
            verb = {"hint": "told you", "play": "played", "discard": "discarded"}[log[-1]["kind"]]
            assert tab.page.inner_text("#status").startswith(f"Partner {verb}")
            assert tab.page.locator("#hand0 .hinted").count() == len(log[-1].get("touched", []))
        kind, move = next(
            (kind, move)
            for kind in kinds
            for move in frame["board"]["moves"]
            if kind in (move["kind"], *move)
        )
        digit = 1 + move.get("slot", move.get(kind))
        if device == "keyboard":
            tab.page.keyboard.type(f"{'n' if kind == 'rank' else kind[0]}{digit}")
        else:
            tab.click(f"button[id^={kind}-{digit}]")
        chosen.append(move["action"])
    actions, _ = replayed(site, seat)
    assert actions[seat::2] == chosen
    assert len(chosen) >= 4
    assert tab.page.locator("#log li").count() == len(actions)


@pytest.mark.parametrize("id_from", ["link", "form"])
def test_a_study_shows_texts_as_text_and_outlasts_its_server(tab, tmp_path, id_from):
    texts = dict.fromkeys(
        ["title", "consent", "instructions", "debrief", "completion_code"], MARKUP
    )
    variant = {"task": SHORT_LBF | {"max_steps": 2}, "partners": "random"}
    study = protocol(**texts, repeats=1, id_parameter="PID", variants={"v": variant})
    page, options = tab.page, {"study": study, "out": tmp_path / "games.sqlite"}

    def wait_a_step(step):
        page.keyboard.press("q")
        tab.until(f"step == {step}")

    with serve(**options, port=0) as site:
        page.goto(site.url + f"?pid={quote(MARKUP)}" * (id_from == "link"))
        if id_from == "form":
            page.fill("#participant", MARKUP)
            page.click("#identify")
        expect(page.locator("#consent #participant")).to_have_value(MARKUP)
        assert page.inner_text("h1") == page.inner_text(".typed") == MARKUP
        page.check("#agree")
        page.click("#join")
        tab.begin()
        assert page.inner_text("#progress") == "Practice 1 of 1"
        assert page.inner_text(".typed") == MARKUP
        wait_a_step(1)
    expect(page.locator("#offline")).to_be_visible()
    with serve(**options, port=int(site.url.split(":")[2].strip("/"))):
        tab.until("state == 'playing'")
        wait_a_step(2)
        tab.proceed()
        tab.begin()
        assert page.inner_text("#progress") == "Game 1 of 1"
        wait_a_step(1), wait_a_step(2)
        tab.proceed()
        assert page.inner_text("#code") == page.inner_text("#done .typed") == MARKUP
        page.reload()
        assert page.inner_text("#code") == MARKUP
        if id_from == "form":  # The next person at this computer starts afresh.
            page.click("#another")
            page.fill("#participant", "bob")
            page.click("#identify")
            expect(page.locator("#consent #participant")).to_have_value("bob")
