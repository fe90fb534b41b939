"""How soon `aht play` answers while many scripted players play at once. Needs the `web` extra.

python benchmarks/play_latency.py cramped_room independent_agent_0 [--players 20] [--seconds 10]

In LBF and Hanabi a step is timed from the player's move until the player may move again, so it
includes the partner's turn. In Overcooked it is timed from when the step fell due, counting from
the player's start, so a clock that slips counts against every later step.
"""

import argparse
import asyncio
import json
import random
import re
import secrets
import subprocess
import sys
import tempfile
from time import perf_counter

import numpy as np
from websockets.asyncio.client import connect

GOAL_MS = 50


async def player(url: str, think: float, until: float, delays: list[float]) -> None:
    async with connect(url, proxy=None) as socket:

        async def say(**message: object) -> dict:
            if message:
                await socket.send(json.dumps(message))
            return json.loads(await socket.recv())

        await say()
        await say(key=secrets.token_hex(16))
        while perf_counter() < until:
            began = perf_counter()
            frame = await say(start=True)
            while not frame["over"] and perf_counter() < until:
                if frame["step_ms"]:
                    frame = await say(action=random.randrange(6))
                    delays.append(perf_counter() - began - frame["step"] * frame["step_ms"] / 1000)
                elif not choices(frame):
                    frame = await say()
                else:
                    await asyncio.sleep(random.uniform(0, 2 * think))
                    moved = perf_counter()
                    frame = await say(action=random.choice(choices(frame)), step=frame["step"])
                    while not frame["over"] and not choices(frame):
                        frame = await say()
                    delays.append(perf_counter() - moved)
            if frame["over"]:
                await say(next=True)


def choices(frame: dict) -> list[int]:
    moves = frame["board"].get("moves")
    return list(range(6)) if moves is None else [move["action"] for move in moves]


async def crowd(url: str, players: int, seconds: float, think: float) -> list[float]:
    """All arrive at the same moment, so that Overcooked's steps all fall due together."""
    delays, until = [], perf_counter() + seconds
    await asyncio.gather(*(player(url, think, until, delays) for _ in range(players)))
    return delays


def measure(task: str, teammate: str, players: int, seconds: float, think: float) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        words = [f"task={task}", f"teammate={teammate}", f"out={scratch}/games.sqlite"]
        words += ["port=0", f"max_players={players}"]
        command, launched = [sys.executable, "-m", "aht", "play", *words], perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                if not (address := re.search(r"http(://\S+/)", server.stdout.readline())):
                    sys.exit("The server did not start.")
                ready = perf_counter() - launched
                delays = asyncio.run(crowd(f"ws{address[1]}socket", players, seconds, think))
            finally:
                server.kill()
    ms = 1000 * np.array(delays)
    return (
        f"{task} with {teammate}, {players} players, ready in {ready:.1f} s: {len(ms):,} steps, "
        f"median {np.median(ms):.1f} ms, 95% {np.percentile(ms, 95):.1f} ms, "
        f"worst {ms.max():.0f} ms, {np.mean(ms <= GOAL_MS):.1%} within {GOAL_MS} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task")
    parser.add_argument("teammate")
    parser.add_argument("--players", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--think", type=float, default=0.15, help="mean seconds between moves")
    print(measure(**vars(parser.parse_args())))
