// Overcooked: the server's clock takes the steps.

import { bold, counted, html, panel, put, range, rules, sprite, svg } from "./dom.js";
import { HEADINGS, cell, gridBoard, heading, isBeside, label, nameTag, pad, place } from "./grid.js";

const ACTIONS = { up: 0, down: 1, right: 2, left: 3, use: 5 };
const FACINGS = Object.keys(HEADINGS);
const ITEMS = [null, "onion", "plate", "soup"];
const ANGLES = { up: 0, right: 90, down: 180, left: 270 };
const HEAP = [[32, 48], [68, 48], [50, 28]];
const SOUP_POINTS = 20;

const isFloor = (sign) => ".12".includes(sign);
const square = (kind, inset = 0) =>
  svg("rect", { class: kind, x: inset, y: inset, width: 100 - 2 * inset, height: 100 - 2 * inset, rx: inset && 12 });

function tile(sign, x, y) {
  if (isFloor(sign)) return cell({ x, y }, square(`floor${(x + y) % 2}`));
  const pile = (item, name) =>
    [square("crate", 6), HEAP.map((at) => sprite(item, 40, ...at)), label(name, 86, "caption")];
  const content = {
    O: () => pile("onion", "Onions"),
    D: () => pile("plate", "Plates"),
    S: () => [sprite("serve", 88), label("Serve", 86, "caption")],
    P: () => sprite("pot", 96),
  };
  return cell({ x, y }, square("counter"), content[sign]?.());
}

function pot({ onions, cooked, ...at }) {
  if (onions < 3) {
    const inside = range(onions).map((index) => sprite("onion", 32, 35 + 30 * index, 40));
    return cell(at, inside, label(`${onions} / 3`, onions ? 73 : 56, "caption"));
  }
  return cell(at, svg("circle", { class: "broth", cx: 50, cy: 50, r: 33 }),
    svg("circle", {
      class: cooked < 1 ? "timer" : "timer ready", cx: 50, cy: 50, r: 37, pathLength: 1,
      "stroke-dasharray": `${cooked} 1`, transform: "rotate(-90 50 50)",
    }),
    label(cooked < 1 ? "Cooking" : "Ready!", 55, cooked < 1 ? "caption small" : "caption"));
}

function chef({ facing, held }, index) {
  const way = FACINGS[facing], [dx, dy] = HEADINGS[way];
  return [
    svg("g", { transform: `rotate(${ANGLES[way]} 50 50)` },
      svg("path", { class: `nose${index}`, d: "M50 1 67 23H33z" }), sprite(index ? "partner" : "you", 72, 50, 55)),
    nameTag(index, way === "down" ? 17 : 86, 0.7),
    held > 0 && sprite(ITEMS[held], 44, 50 + 35 * dx, 50 + 35 * dy),
  ];
}

export function overcooked(first, act, signal) {
  const { rows } = first.board;
  let { board } = first;
  const perform = (name) => act(ACTIONS[name]);

  function onCell(target) {
    const [you] = board.players, way = heading(you, target, ({ x, y }) => isFloor(rows[y][x]));
    if (!way) return;
    const isUse = isBeside(you, target) && !isFloor(rows[target.y][target.x]);
    if (!isUse || FACINGS[you.facing] !== way) perform(way);
    if (isUse) perform("use");
  }

  const things = svg("g"), players = board.players.map(() => svg("g", { class: "player" }));
  const tiles = rows.map((row, y) => [...row].map((sign, x) => tile(sign, x, y)));
  const controls = pad({ use: "Use" },
    "Arrow keys or W A S D. Or click the kitchen: the floor to step towards it, a thing beside you to use it.",
    perform, signal);
  const soups = (frame) => counted(frame.score / SOUP_POINTS, "soup");

  return {
    board: gridBoard(rows[0].length, rows.length, "The kitchen", onCell, tiles, things, players),
    controls: controls.element,
    instructions: panel("How to play", html("p", {}, "Serve as many soups as you can together before the time is up."), rules(
      ["you", bold("You"), " are the blue circle, and your partner is the orange robot. Face a thing to use it."],
      ["onion", "Take ", bold("onions"), ", one at a time."],
      ["pot", "Put three in a ", bold("pot"), ". It cooks by itself."],
      ["plate", "When it is ready, bring a ", bold("plate"), "."],
      ["serve", bold("Serve"), ` the soup for ${SOUP_POINTS} points.`],
      [null, "Wrong thing in hand? Put it on any empty counter."])),

    stats: (frame) => [
      ["Score", frame.score],
      ["Time left", `${Math.ceil((frame.max_steps - frame.step) * frame.step_ms / 1000)} s`],
    ],
    status: () => [bold("Go! "), "Three onions in a pot, then a plate, then serve."],
    ending: (frame) => `You served ${soups(frame)} together.`,

    draw(frame, isPlaying) {
      board = frame.board;
      put(things, board.items.map((at) => cell(at, sprite(ITEMS[at.item], 54))), board.pots.map(pot));
      board.players.forEach((player, index) => put(place(players[index], player), chef(player, index)));
      // A held key counts again late in the step, so that letting go stops the chef in time.
      if (isPlaying) setTimeout(() => controls.held() && perform(controls.held()), frame.step_ms * 2 / 3);
    },
  };
}
