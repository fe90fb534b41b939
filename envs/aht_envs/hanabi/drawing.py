"""A Hanabi table as a picture and as text. People count ranks and slots from 1."""

from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from aht_envs.palette import SEAT_COLOURS

if TYPE_CHECKING:
    from aht_envs.hanabi.rules import Hanabi, HanabiState

COLOUR_NAMES = ("red", "yellow", "green", "white", "blue")
LETTERS = "RYGWB"
CARD_COLOURS = ("#f87171", "#fde047", "#4ade80", "#ffffff", "#7dd3fc")
INK, FAINT, TABLE_COLOUR, BLANK_COLOUR = "#1c1917", "#57534e", "#fafaf9", "#e7e5e4"
WIDTH, MARGIN, LEFT, COLUMN, CARD_WIDTH = 432, 12, 92, 66, 58
BOARD_HEIGHT, HAND_HEIGHT, FOOTER_HEIGHT = 150, 106, 50


def text(game: "Hanabi", state: "HanabiState") -> str:
    """Each card is followed by the colours and ranks that its owner still thinks possible."""
    stacks = (f"{LETTERS[colour]}{height}" for colour, height in enumerate(_heights(game, state)))
    thrown = (LETTERS[c] + ranks for c, ranks in enumerate(_discards(game, state)) if ranks)
    lines = [
        f"score {state.score}, tokens {state.tokens}, lives {state.lives}, deck {state.cards_left}",
        f"stacks {' '.join(stacks)}",
        f"discards {' '.join(thrown) or 'none'}",
    ]
    for seat, hand in enumerate(state.hands):
        cards = (
            f"{_name(game, card)} ({' '.join(_options(game, possible))})"
            for card, possible in zip(hand, state.possible[seat], strict=True)
            if card
        )
        lines.append(f"{'>' if _is_on_turn(game, state, seat) else ' '} seat {seat}: ")
        lines[-1] += "  ".join(cards)
    return "\n".join([*lines, _last_move(game, state), _status(game, state)])


def draw(game: "Hanabi", state: "HanabiState") -> Image.Image:
    """Stacks above their discards, then each hand above what its owner knows."""
    footer = BOARD_HEIGHT + game.players * HAND_HEIGHT
    image = Image.new("RGB", (WIDTH, footer + FOOTER_HEIGHT), TABLE_COLOUR)
    pen = ImageDraw.Draw(image)
    _draw_board(pen, game, state)
    for seat in range(game.players):
        _draw_hand(pen, game, state, seat)
    last_mover = SEAT_COLOURS[(state.turn - 1) % game.players] if state.turn else FAINT
    _write(pen, MARGIN, footer + 12, _last_move(game, state), 14, last_mover, "lm")
    _write(pen, MARGIN, footer + 33, _status(game, state), 14, INK, "lm")
    return image


def _draw_board(pen: ImageDraw.ImageDraw, game: "Hanabi", state: "HanabiState") -> None:
    _write(pen, MARGIN, 20, f"Score {state.score}", 15, INK, "lm")
    _write(pen, WIDTH - MARGIN, 20, f"Deck {state.cards_left}", 15, INK, "rm")
    for left, name, level, most, colour in (
        (LEFT, "Tokens", state.tokens, game.max_tokens, "#475569"),
        (LEFT + 168, "Lives", state.lives, game.max_lives, "#dc2626"),
    ):
        _write(pen, left, 20, name, 13, FAINT, "lm")
        for index in range(most):
            x = left + 9 * len(name) - 2 + 13 * index
            pen.ellipse((x, 15, x + 10, 25), colour if index < level else None, colour)
    _write(pen, MARGIN, 68, "Stacks", 13, FAINT, "lm")
    _write(pen, MARGIN, 111, "Discards", 13, FAINT, "lm")
    piles = zip(_heights(game, state), _discards(game, state), strict=True)
    for index, (height, thrown) in enumerate(piles):
        left, label = LEFT + index * COLUMN, f"{LETTERS[index]}{height or ''}"
        _draw_card(pen, left, 42, label, CARD_COLOURS[index] if height else BLANK_COLOUR)
        for row, ranks in enumerate((thrown[:5], thrown[5:])):
            _write(pen, left + CARD_WIDTH // 2, 111 + 17 * row, " ".join(ranks), 13, INK)


def _draw_hand(pen: ImageDraw.ImageDraw, game: "Hanabi", state: "HanabiState", seat: int) -> None:
    """A tag under a card takes the colour and the rank told; the last hint's cards are ringed."""
    top, colour = BOARD_HEIGHT + seat * HAND_HEIGHT, SEAT_COLOURS[seat]
    on_turn = _is_on_turn(game, state, seat)
    frame = (5, top - 6, WIDTH - 6, top + HAND_HEIGHT - 12)
    pen.rounded_rectangle(frame, 8, None, colour if on_turn else BLANK_COLOUR, 3 if on_turn else 1)
    _write(pen, MARGIN + 2, top + 18, f"Seat {seat}", 16, colour, "lm")
    _write(pen, MARGIN + 2, top + 38, "to move" if on_turn else "", 13, colour, "lm")
    _write(pen, MARGIN + 2, top + 73, "knows", 13, FAINT, "lm")
    hinter = (state.turn - 1) % game.players
    hinted = seat == (hinter + game.moves[state.last_action].target) % game.players
    for slot, card in enumerate(state.hands[seat]):
        if not card:
            continue
        left, told = LEFT + slot * COLUMN, int(state.told[seat, slot])
        fill = CARD_COLOURS[_colour_and_rank(game, card)[0]]
        _draw_card(pen, left, top + 2, _name(game, card), fill)
        if hinted and state.last_touched >> slot & 1:
            ring = (left - 2, top, left + CARD_WIDTH + 2, top + 56)
            pen.rounded_rectangle(ring, 8, None, SEAT_COLOURS[hinter], 4)
        tag, middle = (left, top + 58, left + CARD_WIDTH, top + 88), left + CARD_WIDTH // 2
        colour_told, rank_told = told % (1 << game.colours), told >> game.colours
        pen.rounded_rectangle(tag, 4, fill if colour_told else BLANK_COLOUR, INK if told else None)
        colours, ranks = _options(game, state.possible[seat, slot])
        _write(pen, middle, top + 66, colours, 12, INK if colour_told else FAINT)
        _write(pen, middle, top + 80, ranks, 15 if rank_told else 12, INK if rank_told else FAINT)


def _draw_card(pen: ImageDraw.ImageDraw, left: int, top: int, label: str, fill: str) -> None:
    ink = FAINT if fill == BLANK_COLOUR else INK
    pen.rounded_rectangle((left, top, left + CARD_WIDTH, top + 52), 6, fill, ink)
    _write(pen, left + CARD_WIDTH // 2, top + 26, label, 24, ink)


def _write(
    pen: ImageDraw.ImageDraw, x: int, y: int, words: str, size: int, ink: str, anchor: str = "mm"
) -> None:
    pen.text((x, y), words, ink, ImageFont.load_default(size), anchor)


def _colour_and_rank(game: "Hanabi", card: int) -> tuple[int, int]:
    return divmod(int(card).bit_length() - 1, game.ranks)


def _name(game: "Hanabi", card: int) -> str:
    colour, rank = _colour_and_rank(game, card)
    return f"{LETTERS[colour]}{rank + 1}"


def _options(game: "Hanabi", possible: int) -> tuple[str, str]:
    """The colours and the ranks that occur in a set."""
    return (
        "".join(LETTERS[c] for c in range(game.colours) if possible & game.of_colour(c)),
        "".join(str(r + 1) for r in range(game.ranks) if possible & game.of_rank(r)),
    )


def _heights(game: "Hanabi", state: "HanabiState") -> list[int]:
    return [int(state.played & game.of_colour(c)).bit_count() for c in range(game.colours)]


def _discards(game: "Hanabi", state: "HanabiState") -> list[str]:
    """By colour, one digit per card."""
    return [
        "".join(str(rank + 1) * int(copies) for rank, copies in enumerate(pile))
        for pile in state.discards.reshape(game.colours, game.ranks)
    ]


def _is_on_turn(game: "Hanabi", state: "HanabiState", seat: int) -> bool:
    return bool(seat == game.mover(state) and not game.is_over(state))


def _last_move(game: "Hanabi", state: "HanabiState") -> str:
    if not state.turn:
        return "The cards are dealt."
    move, seat = game.moves[state.last_action], (state.turn - 1) % game.players
    if move.target:
        named = move.named.bit_length() - 1
        about = COLOUR_NAMES[named] if named < game.colours else f"{named - game.colours + 1}s"
        return f"Seat {seat} tells seat {(seat + move.target) % game.players} about {about}."
    verb = "plays" if state.last_scored else "misplays"
    verb = "discards" if state.last_action < game.hand_size else verb
    return f"Seat {seat} {verb} {_name(game, state.last_card)}."


def _status(game: "Hanabi", state: "HanabiState") -> str:
    if not state.lives:
        return "Game over: the last life is lost, so the score is 0."
    if game.is_over(state):
        return f"Game over: {state.score} of {game.identities}."
    ending = "" if state.cards_left else f" Turns left: {state.turns_left}."
    return f"Turn {state.turn + 1}: seat {game.mover(state)} to move.{ending}"
