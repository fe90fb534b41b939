// Hanabi. Every colour also has a shape and a name. Player 0 is the person.

import { bold, counted, html, icon, key, panel, put, range } from "./dom.js";

const COLOURS = ["red", "yellow", "green", "white", "blue"];
const CHORDS = { p: "play", d: "discard", c: "colour", n: "rank" };
const PARTNER_PAUSE_MS = 900;

const suit = (colour) => icon(`suit${colour}`);
const chip = (colour, ...words) => html("span", { class: `chip ${COLOURS[colour]}` }, suit(colour), words);
const named = ({ colour, rank }) => chip(colour, `${COLOURS[colour]} ${rank + 1}`);
const spelt = (counts) => counts.flatMap((count, rank) => Array(count).fill(rank + 1)).join(" ");
const listed = (items) => new Intl.ListFormat("en-GB").format(items.map(String));

/** What tells a move's button from the others: its key, its digit and a hint's receiver. */
function moveId({ kind, slot, to, colour, rank }) {
  if (kind !== "hint") return `${kind}-${slot + 1}`;
  return colour === undefined ? `rank-${rank + 1}-${to}` : `colour-${colour + 1}-${to}`;
}

export function hanabi(first, act, signal) {
  const { copies, stacks: { length: colours }, hands: { length: players } } = first.board;
  const table = html("div", { id: "table" }), log = html("ol", { id: "log", reversed: true });
  const who = (player) => !player ? "You" : players > 2 ? `Partner ${player}` : "Partner";
  let frame, moves, chord = null, receiver = 1;

  function sentence({ by, kind, to, colour, rank, touched, card, slot, scored }) {
    if (kind === "hint") {
      const many = touched.length > 1;
      const what = colour === undefined ? bold(many ? `${rank + 1}s` : `a ${rank + 1}`) : chip(colour, COLOURS[colour]);
      return [bold(who(by)), ` told ${to ? who(to) : "you"}: ${many ? "cards" : "card"} `,
        listed(touched.map((index) => index + 1)), many ? " are " : " is ", what];
    }
    const outcome = kind === "play" && !scored && [". It did not fit: ", bold("a life is lost")];
    return [bold(who(by)), ` ${kind === "play" ? "played" : "discarded"} card ${slot + 1}, `, named(card), outcome];
  }

  /** What has happened since a player last moved. */
  function news({ log }, player) {
    return log.slice(log.findLastIndex((event) => event.by === player) + 1);
  }

  function button(id, attributes, ...words) {
    const [kind, digit, to] = id.split("-");
    const isOffered = moves.has(id) && chord === kind && (!to || Number(to) === receiver);
    return html("button", { id, disabled: !moves.has(id), onclick: () => act(moves.get(id)), ...attributes },
      words, isOffered && key(digit));
  }

  function card({ card, colours: maybe, ranks }, slot, player) {
    const colour = card?.colour ?? (maybe.length === 1 ? maybe[0] : null);
    const rank = card?.rank ?? (ranks.length === 1 ? ranks[0] : null);
    const isHinted = news(frame, player).some(({ kind, to, touched }) =>
      kind === "hint" && to === player && touched.includes(slot));
    const option = (isOpen, content, kind = "") => html("span", { class: isOpen ? kind : "ruled-out" }, content);
    const open = `${listed(maybe.map((c) => COLOURS[c]))}; ${listed(ranks.map((r) => r + 1))}`;
    return html("div", { class: "slot", "data-colour": card?.colour, "data-rank": card?.rank },
      html("div", { class: `card ${COLOURS[colour] ?? "unknown"} ${isHinted ? "hinted" : ""}` },
        html("small", {}, `card ${slot + 1}`),
        html("b", {}, colour !== null && suit(colour), rank === null ? "?" : rank + 1),
        html("small", {}, COLOURS[colour] ?? "\u00a0")),
      html("div", { class: "options", role: "img", "aria-label": `Could be: ${open}`, title: `Could be: ${open}` },
        html("div", {}, range(colours).map((c) => option(maybe.includes(c), suit(c), `ink-${COLOURS[c]}`))),
        html("div", {}, range(copies.length).map((r) => option(ranks.includes(r), r + 1)))),
      !player && ["play", "discard"].map((kind) =>
        button(`${kind}-${slot + 1}`, { "aria-label": `${kind} card ${slot + 1}` }, kind === "play" ? "Play" : "Discard")));
  }

  function hints(player) {
    const hint = (kind, index, attributes, words) => {
      const preview = (isOn) => () => {
        for (const slot of table.querySelectorAll(`#hand${player} [data-${kind}="${index}"]`)) {
          slot.classList.toggle("preview", isOn);
        }
      };
      const on = preview(true), off = preview(false);
      return button(`${kind}-${index + 1}-${player}`,
        { onpointerenter: on, onfocus: on, onpointerleave: off, onblur: off, ...attributes }, words);
    };
    return html("div", { class: "hints" }, html("h3", {}, "Give a hint"),
      html("div", {}, range(colours).map((c) =>
        hint("colour", c, { class: COLOURS[c], "aria-label": `Hint ${COLOURS[c]}`, title: COLOURS[c] }, suit(c)))),
      html("div", {}, range(copies.length).map((r) => hint("rank", r, { "aria-label": `Hint ${r + 1}` }, r + 1))));
  }

  function chords() {
    const row = (letter, words) => html("div", {}, key(letter), " ", words);
    return html("div", { class: "chords" }, html("h3", {}, "Keys"),
      html("small", {}, "Click a button, or type a letter and then a digit."),
      row("P", "play a card"), row("D", "discard a card"), row("C", "hint a colour"), row("N", "hint a number"),
      players > 2 && row("T", `hints go to ${who(receiver)}`));
  }

  function hand(player) {
    const isMover = frame.board.mover === player && !frame.over;
    return html("section", { id: `hand${player}`, class: `hand ${isMover ? "mover" : ""}` },
      html("div", { class: "owner" }, icon(player ? "partner" : "you"), html("h3", {}, who(player)),
        html("small", {}, player ? "Under each card: what your partner knows" : "Under each card: what it could be")),
      html("div", { class: "cards" }, frame.board.hands[player].map((held, slot) => card(held, slot, player))),
      player ? hints(player) : chords());
  }

  function centre({ stacks, discards, tokens, lives }) {
    const meter = (name, [left, most]) => html("div", { class: `meter ${name.toLowerCase()}` },
      html("h3", {}, `${name}: ${left}`), range(most).map((index) => html("i", { class: index < left ? "full" : "" })));
    return html("section", { class: "centre" },
      html("div", { class: "owner" }, html("h3", {}, "Stacks"), html("small", {}, "Under each stack: its discarded cards")),
      html("div", { class: "cards" }, stacks.map((height, colour) => html("div", { class: "slot" },
        html("div", { class: `card ${COLOURS[colour]} ${height ? "" : "empty"}` },
          html("b", {}, suit(colour), height || "–"), html("small", {}, COLOURS[colour])),
        html("div", { class: "thrown" }, spelt(discards[colour]))))),
      html("div", { class: "meters" }, meter("Hints", tokens), meter("Lives", lives)));
  }

  function redraw() {
    const focused = table.contains(document.activeElement) && document.activeElement.id;
    put(table, range(players).slice(1).map(hand), centre(frame.board), hand(0));
    if (focused) document.getElementById(focused)?.focus();
  }

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const letter = event.key.toLowerCase(), digit = /\d$/.exec(event.code)?.[0];
    if (chord && digit && !event.code.startsWith("F")) {
      const id = [`${chord}-${digit}`, `${chord}-${digit}-${receiver}`].find((id) => moves.has(id));
      if (id) act(moves.get(id));
      chord = null;
    } else if (letter === "t") receiver = receiver % (players - 1) + 1;
    else if (letter in CHORDS || letter === "escape") chord = CHORDS[letter];
    else return;
    redraw();
  }, { signal });

  return {
    board: table,
    controls: panel("Moves so far", log),
    instructions: [
      panel("How to play",
        html("p", {}, `Together, build a stack of each colour from 1 up to ${copies.length}. `,
          bold("You see every hand but your own."), " On your turn, do one thing:"),
        html("ul", { class: "plain" },
          html("li", {}, bold("Play"), " a card. If it is the next on its stack you score 1; if not, you lose a life. Losing all lives scores 0."),
          html("li", {}, bold("Hint"), " a colour or a number, which marks every such card in that hand. It costs a hint."),
          html("li", {}, bold("Discard"), " a card to win back a hint, if one is spent. A finished stack wins one back too.")),
        html("p", {}, "Each colour has the cards ", html("span", { class: "pack" }, spelt(copies)),
          ". New cards arrive on the right. When the deck is empty, everyone has one more turn.")),
    ],

    pause: (next, shown) => shown && next.step > shown.step && next.log.at(-1).by ? PARTNER_PAUSE_MS : 0,

    stats: ({ score, board }) => [
      ["Score", `${score} / ${colours * copies.length}`],
      board.turns_left === null ? ["Deck", board.deck] : ["Turns left", board.turns_left],
    ],

    status(frame) {
      const { mover } = frame.board, events = mover ? frame.log.slice(-1) : news(frame, 0);
      return [events.map((event) => html("div", { class: "news" }, sentence(event))),
        html("div", { class: "turn" }, mover ? `${who(mover)} is thinking…` : bold("Your turn."))];
    },

    ending: ({ board, score, log }) => [
      board.lives[0] ? `You scored ${counted(score, "point")} together.` : "All lives are lost, so the score is 0.",
      html("div", { class: "news" }, sentence(log.at(-1))),
    ],

    draw(next, isPlaying) {
      frame = next;
      moves = new Map(isPlaying ? frame.board.moves.map((move) => [moveId(move), move.action]) : []);
      put(log, frame.log.map((event) => html("li", {}, sentence(event))).reverse());
      redraw();
    },
  };
}
