// Level-Based Foraging: one step for each key.

import { bold, counted, html, panel, range, rules, sprite, svg } from "./dom.js";
import { cell, gridBoard, heading, isBeside, label, nameTag, pad, place } from "./grid.js";

const ACTIONS = { wait: 0, up: 1, down: 2, left: 3, right: 4, use: 5 };

export function lbf(first, act, signal) {
  const { side } = first.board;
  let { board } = first;
  const perform = (name) => act(ACTIONS[name]);
  const left = () => board.foods.filter((food) => !food.eaten);

  function onCell(target) {
    const [you] = board.players, at = (a) => (b) => a.x === b.x && a.y === b.y;
    const isFree = (spot) => ![...left(), ...board.players].some(at(spot));
    const isReach = left().some(at(target)) && isBeside(you, target);
    perform(isReach ? "use" : heading(you, target, isFree) ?? "wait");
  }

  const floor = range(side * side).map((index) => {
    const x = index % side, y = Math.floor(index / side);
    return svg("rect", { x: 100 * x, y: 100 * y, width: 100, height: 100, class: `grass${(x + y) % 2}` });
  });
  const foods = board.foods.map((food) =>
    cell(food, svg("g", { class: "food" }, sprite("apple", 90), label(food.level, 74, "level"))));
  const players = board.players.map(({ level }, index) => svg("g", { class: "player" },
    svg("rect", { class: "effort", x: -2, y: -2, width: 104, height: 104, rx: 22 }),
    sprite(index ? "partner" : "you", 90, 50, 44), label(level, 70, `level level${index}`), nameTag(index, 88, 1)));
  const controls = pad({ use: "Pick", wait: "Wait" },
    "Arrow keys or W A S D. Or click the board: a square to step towards it, an apple beside you to pick it.",
    perform, signal);

  return {
    typesAhead: true,
    board: gridBoard(side, side, "The orchard", onCell, floor, foods, players),
    controls: controls.element,
    instructions: panel("How to play", html("p", {}, "Pick all the apples with your partner before the steps run out."), rules(
      ["you", bold("You"), " are the blue circle. Each key you press is one step for both of you."],
      ["partner", "Your ", bold("partner"), " is the orange robot. You share one score."],
      ["apple", "Stand next to an ", bold("apple"), " (not diagonally) and pick it."],
      [null, "The numbers are ", bold("levels"), ". If an apple’s is higher than yours, you must both stand next to it and pick in the same step."])),

    stats: (frame) => [["Score", `${frame.score} / 100`], ["Steps left", frame.max_steps - frame.step]],

    status({ actions, board, step }) {
      const [you, partner] = board.players;
      const near = (player) => board.foods.filter((food) => !food.eaten && isBeside(food, player));
      if (step && actions[0] === ACTIONS.use && near(you).length) {
        return [bold("Too heavy for you alone. "), "You must both pick it in the same step."];
      }
      if (step && actions[1] === ACTIONS.use && near(partner).length) {
        return "Your partner is trying to pick an apple.";
      }
      return `${counted(board.foods.filter((food) => !food.eaten).length, "apple")} left.`;
    },

    ending: ({ board: { foods } }) => foods.every((food) => food.eaten) ? "You picked every apple!"
      : `You picked ${foods.filter((food) => food.eaten).length} of ${foods.length} apples.`,

    draw(frame) {
      board = frame.board;
      board.foods.forEach((food, index) => foods[index].classList.toggle("eaten", food.eaten));
      board.players.forEach((player, index) => {
        place(players[index], player).classList.toggle("picking", frame.actions[index] === ACTIONS.use);
      });
    },
  };
}
