// What the two games on a grid share: cells 100 units wide, two players, and six actions.

import { html, key, panel, svg } from "./dom.js";

export const HEADINGS = { up: [0, -1], down: [0, 1], right: [1, 0], left: [-1, 0] };
const KEYS = {
  ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right",
  KeyW: "up", KeyS: "down", KeyA: "left", KeyD: "right", Space: "use", KeyQ: "wait",
};
const ARROWS = { up: "↑", left: "←", down: "↓", right: "→" };
const HOLD_MS = 180;

export function place(element, { x, y }) {
  element.style.transform = `translate(${100 * x}px, ${100 * y}px)`;
  return element;
}

export const cell = (at, ...content) => place(svg("g", {}, content), at);

export const label = (words, y, kind) => svg("text", { x: 50, y, class: kind }, words);

/** A player's name on a pill, centred at height `y` of its own cell. */
export function nameTag(player, y, scale) {
  const width = player ? 92 : 58;
  return svg("g", { class: `name name${player}`, transform: `translate(50 ${y}) scale(${scale})` },
    svg("rect", { x: -width / 2, y: -12, width, height: 24, rx: 12 }),
    svg("text", { y: 6.5 }, player ? "Partner" : "You"));
}

export const isBeside = (a, b) => Math.abs(a.x - b.x) + Math.abs(a.y - b.y) === 1;

/** A step from one cell towards another: along the longer way, unless only the other is free. */
export function heading(from, to, isFree) {
  const dx = to.x - from.x, dy = to.y - from.y;
  const ways = [dx && (dx > 0 ? "right" : "left"), dy && (dy > 0 ? "down" : "up")].filter(Boolean);
  if (Math.abs(dy) > Math.abs(dx)) ways.reverse();
  const leadsOn = (way) => isFree({ x: from.x + HEADINGS[way][0], y: from.y + HEADINGS[way][1] });
  return ways.find(leadsOn) ?? ways[0];
}

export function gridBoard(width, height, name, onCell, ...layers) {
  const onpointerdown = (event) => {
    const point = new DOMPoint(event.clientX, event.clientY)
      .matrixTransform(board.getScreenCTM().inverse());
    const x = Math.floor(point.x / 100), y = Math.floor(point.y / 100);
    if (event.button === 0 && x >= 0 && y >= 0 && x < width && y < height) onCell({ x, y });
  };
  const viewBox = `0 0 ${100 * width} ${100 * height}`;
  const board = svg("svg", { id: "grid", viewBox, role: "img", "aria-label": name, onpointerdown }, layers);
  return board;
}

/** Keys and buttons. `held()` gives the direction that has been down for a while, if any. */
export function pad(verbs, advice, perform, signal) {
  const down = new Map();
  const buttons = {};
  const press = (name) => {
    down.set(name, performance.now());
    buttons[name].classList.add("down");
    perform(name);
  };
  const release = (name) => {
    down.delete(name);
    buttons[name]?.classList.remove("down");
  };
  for (const name of [...Object.keys(ARROWS), ...Object.keys(verbs)]) {
    buttons[name] = html("button", {
      id: name, "aria-label": verbs[name] ?? `Move ${name}`,
      onpointerdown(event) {
        event.preventDefault(); // Or it takes the focus, and then Enter presses it.
        if (event.button === 0) press(name);
      },
      onpointerup: () => release(name),
      onpointerleave: () => release(name),
      onclick: (event) => event.detail === 0 && perform(name),
    }, ARROWS[name] ?? [verbs[name], key(name === "use" ? "Space" : "Q")]);
  }
  addEventListener("keydown", (event) => {
    const name = KEYS[event.code];
    if (!buttons[name] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) press(name);
  }, { signal });
  addEventListener("keyup", (event) => release(KEYS[event.code]), { signal });
  addEventListener("blur", () => [...down.keys()].forEach(release), { signal });
  return {
    element: panel("Controls", html("div", { class: "pad" }, Object.values(buttons)),
      html("p", { class: "faint" }, advice)),
    held() {
      const [name, since] = [...down].findLast(([name]) => name in ARROWS) ?? [];
      return performance.now() - since > HOLD_MS ? name : null;
    },
  };
}
