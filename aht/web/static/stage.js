// One game on the screen: its score, its status line, and the way from an input to the server.

import { bold, html, key, panel, paragraphs, put } from "./dom.js";
import { hanabi } from "./hanabi.js";
import { lbf } from "./lbf.js";
import { overcooked } from "./overcooked.js";

const GAMES = { hanabi, lbf, overcooked };
const COUNTDOWN = 3, COUNT_MS = 600, TYPED_AHEAD = 2;

export class Stage {
  #send; #game; #frame; #state; #timer; #awaiting = false;
  #inbox = []; #typed = []; #closing = new AbortController();
  #stats = html("dl", { id: "stats" });
  #status = html("div", { id: "status", role: "status" });
  #button = html("button", { class: "primary", id: "proceed", onclick: () => this.#proceed() });
  #count = html("div", { id: "count" });

  constructor(frame, send) {
    const { signal } = this.#closing;
    this.#send = send;
    this.#game = GAMES[frame.kind](frame, (action) => this.#act(action), signal);
    const note = frame.instructions && panel("In this study", paragraphs(frame.instructions));
    this.element = html("div", { id: "stage", class: frame.kind },
      html("div", { class: "play" },
        html("div", { class: "bar" }, this.#stats, this.#status, this.#button),
        html("div", { class: "board" }, this.#game.board, this.#count)),
      html("aside", {}, html("div", { class: "reading" }, note, this.#game.instructions),
        this.#game.controls));
    addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.repeat && !event.target.closest("button")) this.#proceed();
    }, { signal });
  }

  receive(frame) {
    this.#inbox.push(frame);
    if (this.#inbox.length === 1) this.#drain();
  }

  close() {
    this.#closing.abort();
    clearTimeout(this.#timer);
    this.#enter("closed");
  }

  /** Frames are shown in order, after whatever pause the game wants for people to follow. */
  #drain() {
    const show = () => {
      this.#show(this.#inbox.shift());
      if (this.#inbox.length) this.#drain();
    };
    const pause = this.#game.pause?.(this.#inbox[0], this.#frame);
    if (pause) this.#timer = setTimeout(show, pause);
    else show();
  }

  #show(frame) {
    this.#frame = frame;
    this.#awaiting = false;
    this.element.dataset.step = frame.step;
    put(this.#stats, this.#game.stats(frame).map(([name, value]) =>
      html("div", {}, html("dt", {}, name), html("dd", { id: name.split(" ")[0].toLowerCase() }, value))));
    this.#enter(frame.over ? "over" : frame.running ? "playing" : "ready");
    this.#game.draw(frame, this.#state === "playing");
    if (this.#state === "ready" && frame.step && !frame.step_ms) this.#proceed();
    if (this.#typed.length) this.#act(this.#typed.shift());
  }

  #enter(state) {
    const frame = this.#frame, changed = state !== this.#state;
    this.#state = this.element.dataset.state = state;
    this.#button.hidden = !["ready", "over"].includes(state);
    if (state === "ready") {
      const practice = frame.warmup ? "This game is for practice and does not count. " : "";
      put(this.#status, frame.step ? [bold("Paused. "), "The clock waits for you."]
        : [bold("Ready? "), practice, "Read how to play, then start."]);
      put(this.#button, frame.step ? "Continue " : "Start ", key("Enter"));
    } else if (state === "over") {
      const isLast = !frame.warmup && frame.number === frame.of;
      put(this.#status, bold("Game over. "), this.#game.ending(frame));
      put(this.#button, isLast ? "Finish " : frame.of ? "Next game " : "Play again ", key("Enter"));
    } else if (state === "playing" && (changed || !frame.step_ms)) {
      put(this.#status, this.#game.status(frame));
    }
  }

  #proceed() {
    const state = this.#state;
    if (state !== "ready" && state !== "over") return;
    this.#enter("waiting");
    if (state === "over") this.#send({ next: true });
    else this.#countDown(this.#frame.step_ms ? COUNTDOWN : 0);
  }

  #countDown(left) {
    put(this.#count, left > 0 && html("span", {}, left));
    if (left > 0) this.#timer = setTimeout(() => this.#countDown(left - 1), COUNT_MS);
    else this.#send({ start: true });
  }

  #act(action) {
    if (this.#state !== "playing") return;
    if (this.#frame.step_ms) return this.#send({ action });
    if (!this.#awaiting) {
      this.#awaiting = true;
      this.#send({ action, step: this.#frame.step });
    } else if (this.#game.typesAhead && this.#typed.length < TYPED_AHEAD) {
      this.#typed.push(action); // On a slow line, quick keys are kept.
    }
  }
}
