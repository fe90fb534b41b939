"""Scripted visitors that speak the page's protocol, and a look into the database."""

import json
import secrets
import sqlite3
from contextlib import closing

from websockets.sync.client import connect

PATIENCE = 120
"""Seconds. Only a failure ever waits this long."""
SHORT_LBF = {"name": "lbf_7x7_levels", "max_steps": 6}


class Visitor:
    def __init__(self, url, key=None, **options):
        self.key, self.heard = key or secrets.token_hex(24), []
        address = url.replace("http", "ws") + "socket"
        self.socket = connect(address, proxy=None, open_timeout=PATIENCE, **options).__enter__()
        if self.hear()["screen"] == "hello":
            self.say(key=self.key)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.socket.close()

    def send(self, **message):
        self.socket.send(json.dumps(message))

    def hear(self):
        self.heard.append(json.loads(self.socket.recv(PATIENCE)))
        return self.last

    def say(self, **message):
        self.send(**message)
        return self.hear()

    @property
    def last(self):
        return self.heard[-1]

    def join(self, id):
        return self.say(consent=True, id=id)

    def act(self, action):
        return self.say(action=action, step=self.last["step"])

    def finish(self, choose=lambda frame: 1 + frame["step"] % 5):
        """Play the game on the screen to its end."""
        if not self.last["running"]:
            self.say(start=True)
        while not self.last["over"]:
            if self.last["step_ms"] or self.last["board"].get("moves") == []:
                self.hear()
            else:
                self.act(choose(self.last))
        return self.last

    def complete(self, *choose):
        while self.last["screen"] == "game":
            self.finish(*choose)
            self.say(next=True)
        return self.last


def protocol(**changes):
    """One warm-up and two games of six steps."""
    variant = {"task": SHORT_LBF, "partners": ["greedy_closest_self"]}
    study = {"consent": "I agree.", "completion_code": "C0DE", "warmups": 1, "repeats": 2}
    return study | {"variants": {"short": variant}} | changes


def rows(database, query):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        return connection.execute(query).fetchall()


def forage(frame):
    """Walk to the first apple and pick it, as an LBF action."""
    you = frame["board"]["players"][0]
    food = next(food for food in frame["board"]["foods"] if not food["eaten"])
    dx, dy = food["x"] - you["x"], food["y"] - you["y"]
    if abs(dx) + abs(dy) == 1:
        return 5
    is_across = dx and (not dy or frame["step"] % 2)
    return (4 if dx > 0 else 3) if is_across else (2 if dy > 0 else 1)
