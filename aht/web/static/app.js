// The connection, and the screens around the games. The server decides which screen is shown.

import { bold, counted, html, paragraphs, put } from "./dom.js";
import { Stage } from "./stage.js";

const RETRY_MS = 1000;
const FAREWELLS = {
  elsewhere: ["Open in another tab", "You went on in another tab or window.", "Play here instead"],
  idle: ["Still there?", "Nothing happened for a while. Your games are saved.", "Go on"],
  full: ["No free seat", "Too many people are playing. Please try again shortly.", "Try again"],
  failed: ["Something went wrong", "The fault is on our side. Your games are saved.", "Try again"],
  garbled: ["Something went wrong", "The server did not understand this page.", "Try again"],
};

const byId = (id) => document.getElementById(id);
const keys = new Map();
// A typed ID lasts only as long as the tab, so that the next person at this computer is asked anew.
const TYPED_ID = `aht-id:${location.pathname}`;
let socket, stage, linkedId, typedId = "";
try {
  typedId = sessionStorage.getItem(TYPED_ID) ?? "";
} catch {
  // Storage is switched off: a reload asks again.
}

function send(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}

/** The random key by which the server knows this browser. It never appears in a link. */
function keyFor(id) {
  const name = `aht:${location.pathname}:${id}`;
  const bytes = [...crypto.getRandomValues(new Uint8Array(24))];
  if (!keys.has(name)) keys.set(name, bytes.map((b) => b.toString(16).padStart(2, "0")).join(""));
  try {
    keys.set(name, localStorage.getItem(name) ?? keys.get(name));
    localStorage.setItem(name, keys.get(name));
  } catch {
    // Storage is switched off: the key lasts until a reload.
  }
  return keys.get(name);
}

function leaveStage() {
  stage?.close();
  stage = null;
}

function showCard(name, heading, ...content) {
  leaveStage();
  put(byId("progress"));
  put(byId("screen"), html("section", { class: "sheet", id: name }, html("h2", {}, heading), content));
}

function continueAs(id) {
  typedId = id.trim();
  try {
    sessionStorage.setItem(TYPED_ID, typedId);
  } catch {
    // As above.
  }
  connect();
}

function askForId() {
  socket.onclose = null;
  socket.close();
  const id = html("input", { id: "participant", required: true, autocomplete: "off", spellcheck: "false" });
  const onsubmit = (event) => {
    event.preventDefault();
    continueAs(id.value);
  };
  showCard("who", "Welcome", html("form", { onsubmit },
    html("label", { class: "field" }, "Your participant ID", id),
    html("button", { class: "primary", id: "identify" }, "Continue")));
  id.focus();
}

function anotherId() {
  return !linkedId && html("button", { id: "another", type: "button", onclick: () => continueAs("") }, "Use another ID");
}

const screens = {
  hello({ title, id_parameter }) {
    document.title = byId("title").textContent = title;
    if (!id_parameter) return send({ key: keyFor("") });
    const link = [...new URLSearchParams(location.search)];
    linkedId = link.find(([name]) => name.toLowerCase() === id_parameter.toLowerCase())?.[1].trim();
    if (linkedId || typedId) send({ key: keyFor((linkedId || typedId).toLowerCase()) });
    else askForId();
  },

  consent({ text, warmups, games, max_id_length, refusal }) {
    const id = html("input", { id: "participant", value: linkedId || typedId, readonly: true });
    const onsubmit = (event) => {
      event.preventDefault();
      send({ consent: true, id: id.value.slice(0, max_id_length + 1) });
    };
    const practice = warmups ? `${counted(warmups, "practice game")}, then ` : "";
    showCard("consent", "Before you begin", paragraphs(text),
      html("p", { class: "plan" }, "You will play ", bold(practice, counted(games, "game")),
        ". If you close the page, open the same link in this browser to go on."),
      html("form", { onsubmit },
        html("label", { class: "field" }, "Your participant ID", id), anotherId(),
        html("label", { class: "agree" }, html("input", { type: "checkbox", id: "agree", required: true }),
          "I have read the text above and agree to take part."),
        refusal && html("p", { id: "refusal", role: "alert" }, refusal),
        html("button", { class: "primary", id: "join" }, "Begin"),
        html("p", { class: "faint" }, "If you do not agree, close this page. Nothing has been stored.")));
  },

  game(frame) {
    if (!frame.running) {
      leaveStage();
      stage = new Stage(frame, send);
      put(byId("screen"), stage.element);
      const name = `${frame.warmup ? "Practice" : "Game"} ${frame.number}`;
      put(byId("progress"), frame.of ? `${name} of ${frame.of}` : name,
        frame.of && html("progress", { max: frame.of, value: frame.number, "aria-hidden": "true" }));
    }
    stage.receive(frame);
  },

  done({ code, debrief }) {
    const shown = html("output", { id: "code" }, code);
    const copy = async ({ target }) => {
      getSelection().selectAllChildren(shown);
      await navigator.clipboard.writeText(code);
      target.textContent = "Copied";
    };
    showCard("done", "Thank you for playing", html("p", {}, "You have finished every game."),
      code && [html("p", {}, "Your completion code:"), html("div", { class: "code" }, shown,
        navigator.clipboard && html("button", { onclick: copy }, "Copy"))],
      paragraphs(debrief), typedId && anotherId());
  },

  closed({ reason }) {
    socket.onclose = null;
    if (!FAREWELLS[reason]) return;
    const [heading, words, again] = FAREWELLS[reason];
    showCard(reason, heading, html("p", {}, words),
      html("button", { class: "primary", onclick: connect }, again));
  },
};

function connect() {
  if (socket) socket.onclose = socket.onmessage = null;
  socket?.close();
  socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    byId("offline").hidden = true;
    screens[message.screen](message);
  };
  socket.onclose = () => {
    byId("offline").hidden = false;
    stage?.close();
    setTimeout(connect, RETRY_MS);
  };
}

connect();
