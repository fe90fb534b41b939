"""A protocol at work: who has joined, and which game each of them plays next."""

import json
import secrets
import sqlite3
import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aht.runs.config import Task
from aht.web.faces import Json, face_type
from aht.web.match import Match
from aht.web.partners import Partner, gather_partners
from aht.web.protocol import Protocol, about
from aht.web.store import Booking, Store
from aht.web.thinkers import Thinkers
from aht_envs import UserError
from aht_envs.settings import values

MAX_ID_LENGTH = 64
MAX_FREE_GAMES = 1000
"""For one browser, outside a study."""


class Offer(NamedTuple):
    """A variant, with its partners loaded."""

    task: Task
    partners: dict[str, Partner]

    @property
    def stored_task(self) -> Json:
        game = self.task.game
        return {"name": self.task.name, "options": values(game), "version": game.version}


def offers_of(protocol: Protocol, thinkers: Thinkers) -> dict[str, Offer]:
    offers = {}
    for name, variant in protocol.variants.items():
        with about(f"Variant '{name}'" if protocol.is_study else "teammate"):
            if not variant.partners:
                raise UserError("Give at least one.")
            offers[name] = Offer(variant.task, gather_partners(variant, protocol.folder, thinkers))
    return offers


class Study:
    """Free play is a study that asks nothing and books one game after another."""

    def __init__(
        self, protocol: Protocol, offers: Mapping[str, Offer], store: Store, seed: int | None
    ) -> None:
        self.protocol, self._store, self._seed = protocol, store, seed
        self._joining = threading.Lock()
        _keep_design(protocol, offers, store)
        self._offers = {store.variant(name, o.stored_task): o for name, o in offers.items()}

    def rehearse(self) -> None:
        partners = [p for offer in self._offers.values() for p in offer.partners.values()]
        for partner in partners:
            partner.rehearse()

    def participant(self, key: str) -> int | None:
        return self._store.participant(key)

    def join(self, key: str, name: str | None = None) -> int:
        """Enrol the holder of a key. A `UserError` is addressed to the participant."""
        protocol, store = self.protocol, self._store
        with self._joining:
            if (known := store.participant(key)) is not None:
                return known
            id = store.next_participant()
            if id > protocol.max_participants:
                raise UserError("No more participants can join.")
            name = f"guest-{id}" if name is None else name.strip()
            if not (0 < len(name) <= MAX_ID_LENGTH and name.isprintable()):
                raise UserError(f"An ID has 1 to {MAX_ID_LENGTH} visible characters.")
            if store.has_name(name):
                raise UserError(
                    "This ID has already started in another browser. "
                    "Continue there, or ask the researcher for a new ID."
                )
            store.join(id, name, key, protocol.consent, self._schedule(id))
            return id

    def next_match(self, participant: int) -> Match | None:
        """The game under way, or the next; None once all are finished."""
        games = self._store.games(participant)
        for row in games:
            if row["finished"] is None and (partner := self._partner(row)):
                face = face_type(self._offers[row["variant"]].task)(partner.game, row["seat"])
                return Match(row, partner, face, self._store, self._about(row, face.real_time))
        if self.protocol.is_study or len(games) >= MAX_FREE_GAMES:
            return None
        (variant,) = self._offers
        random = self._random(participant, len(games))
        self._store.book(participant, self._booking(len(games), variant, random))
        return self.next_match(participant)

    def farewell(self, participant: int) -> Json:
        """The completion code is told only to one who has finished every game."""
        if any(row["finished"] is None for row in self._store.games(participant)):
            return {"code": "", "debrief": ""}
        return {"code": self.protocol.completion_code.strip(), "debrief": self.protocol.debrief}

    def _schedule(self, participant: int) -> list[Booking]:
        protocol, random = self.protocol, self._random(participant, 0)
        if not protocol.is_study:
            return []
        counted = list(self._offers) * protocol.repeats
        if protocol.shuffle:
            random.shuffle(counted)
        variants = [*random.choice(list(self._offers), protocol.warmups).tolist(), *counted]
        return [self._booking(number, variant, random) for number, variant in enumerate(variants)]

    def _booking(self, number: int, variant: int, random: np.random.Generator) -> Booking:
        (task, partners), seat = self._offers[variant], self.protocol.seat
        weights = np.array([partner.weight for partner in partners.values()])
        name = list(partners)[random.choice(len(weights), p=weights / weights.sum())]
        return Booking(
            number=number,
            warmup=number < self.protocol.warmups,
            variant=variant,
            partner=name,
            partner_checksum=partners[name].checksum,
            seat=int(random.integers(task.game.spec.num_seats)) if seat is None else seat,
            seed=int(random.integers(2**63)),
        )

    def _random(self, participant: int, game: int) -> np.random.Generator:
        seed = secrets.randbits(128) if self._seed is None else self._seed
        return np.random.default_rng([seed, participant, game])

    def _partner(self, row: sqlite3.Row) -> Partner | None:
        """None for a game that an earlier server began with another task, partner or seat."""
        offer = self._offers.get(row["variant"])
        partner = offer.partners.get(row["partner"]) if offer else None
        if partner is None or partner.checksum != row["partner_checksum"]:
            return None
        return partner if self.protocol.seat in (None, row["seat"]) else None

    def _about(self, row: sqlite3.Row, real_time: bool) -> Json:
        protocol, warmups = self.protocol, self.protocol.warmups
        return {
            "warmup": bool(row["warmup"]),
            "number": row["number"] + 1 - (0 if row["warmup"] else warmups),
            "of": (warmups if row["warmup"] else protocol.games) if protocol.is_study else None,
            "step_ms": protocol.step_ms if real_time else None,
            "instructions": protocol.instructions,
        }


def _keep_design(protocol: Protocol, offers: Mapping[str, Offer], store: Store) -> None:
    """Once someone has joined, texts and filters may change, but not what is played."""
    design: Json = {"mode": "study" if protocol.is_study else "free play"}
    if protocol.is_study:
        design["variants"] = list(offers)
        for name, offer in offers.items():
            partners = {k: [p.weight, p.checksum] for k, p in offer.partners.items()}
            design |= {f"task of {name}": offer.stored_task, f"partners of {name}": partners}
        keys = ("warmups", "repeats", "shuffle", "seat", "step_ms")
        design |= {key: getattr(protocol, key) for key in keys}
    design, stored = json.loads(json.dumps(design)), store.setting("design")
    if store.next_participant() > 1 and design != stored:
        changed = next(key for key in design if design[key] != stored.get(key))
        raise UserError(
            f"{store.path} holds games played under other settings ({changed} changed). "
            "Restore them, or choose another `out`."
        )
    store.set({"design": design, "filters": values(protocol.filters)})
