// The screens, and the way through them. All that is known of a person lives in one `visit`,
// and `home` drops it. Text from people or from the edge is only ever set as textContent.

import { Camera, Keypad, Pad } from "./sensors.js";

const IDLE_MS = 40000;
const ACCEPTED_MS = 3000;
const REJECTED_MS = 6000;
const RECONNECT_MS = 3000;
const CALL_MS = { state: 5000, pair: 10000, verify: 15000, enrol: 150000 };
const NAMES = { signature: "signature", face: "face", pin: "PIN" };

const $ = (selector) => document.querySelector(selector);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const ready = (has) => ($("#done").disabled = !has);
const sensors = {
  signature: new Pad($("#signature"), ready),
  face: new Camera($("#face"), ready),
  pin: new Keypad($("#pin"), ready),
};

let kiosk = null;
let visit = new AbortController();
let timer = 0;

async function call(name, body = {}) {
  const { signal } = visit;
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(CALL_MS[name]),
  }).catch(() => null);
  const text = await response?.text();
  // An answer for someone who has left must not be shown to the next person.
  signal.throwIfAborted();
  if (response?.ok) return JSON.parse(text);
  throw Object.assign(new Error(text || "The kiosk cannot be reached."), { status: response?.status });
}

function homeIn(milliseconds) {
  clearTimeout(timer);
  if (milliseconds) timer = setTimeout(home, milliseconds);
}

function show(id, sensor = null) {
  for (const screen of document.querySelectorAll(".screen")) {
    Object.assign(screen, { hidden: screen.id !== id, inert: false });
  }
  for (const each of Object.values(sensors)) {
    each.element.hidden = each !== sensor;
    if (each !== sensor) each.close();
  }
  $("#cancel").hidden = !["capture", "ticket"].includes(id);
  $(`#${id} input, #${id} [tabindex]`)?.focus();
  note("");
  homeIn(id === "pairing" ? 0 : IDLE_MS);
}

function note(text, good = false) {
  for (const line of document.querySelectorAll(".note")) {
    line.textContent = text;
    line.classList.toggle("good", good);
  }
}

function result(tone, heading, text, milliseconds, again = null) {
  show("result");
  $("#result").className = `screen ${tone}`;
  $("#result h1").textContent = heading;
  $("#result p").textContent = text;
  Object.assign($("#again"), { hidden: !again, onclick: again });
  homeIn(milliseconds);
}

async function home() {
  visit.abort();
  visit = new AbortController();
  document.querySelectorAll("form").forEach((form) => form.reset());
  $("#done").onclick = $("#again").onclick = null;
  $("#ways").replaceChildren();
  $("#step").textContent = "";
  if (kiosk) {
    $("#result p").textContent = "";
    show("who");
  }
  try {
    const state = await call("state");
    if (!state.ways.length) throw new Error("This door asks for something that the kiosk cannot take.");
    const wasAway = !kiosk;
    kiosk = state;
    document.title = $("#title").textContent = kiosk.title;
    $("#begin-enrolment").hidden = !kiosk.enrol;
    if (wasAway) show("who");
  } catch (error) {
    if (error.name === "AbortError") return;
    kiosk = null;
    if (error.status === 401) show("pairing");
    else result("wait", "Out of service", error.message, RECONNECT_MS);
  }
}

// Runs a step that waits for the edge, with the screen held still meanwhile.
async function busy(screen, step) {
  screen.inert = true;
  homeIn(0);
  try {
    await step();
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.status === 401) return home();
    screen.inert = false;
    screen.querySelector("input")?.select();
    note(error.message);
    homeIn(IDLE_MS);
  }
}

// Asks for one of `count` samples, and passes it to `next`.
function capture(kind, { step, taken, count, others = [] }, next) {
  const sensor = sensors[kind];
  const { signal } = visit;
  show("capture", sensor);
  $("#step").textContent = step;
  $("#prompt").textContent = sensor.prompt;
  $("#progress").replaceChildren(...Array.from({ length: count > 1 ? count : 0 }, (_, index) =>
    element("span", { className: index < taken ? "taken" : index === taken ? "now" : "" })));
  $("#ways").replaceChildren(...others);
  Object.assign($("#clear"), { hidden: !sensor.clear, onclick: () => sensor.clear() });
  Object.assign($("#done"), { textContent: sensor.action, disabled: true });
  $("#done").onclick = () => busy($("#capture"), async () => {
    const sample = await sensor.take();
    signal.throwIfAborted();
    await next(sample);
  });
  sensor.open()?.catch((error) => note(error.message));
}

function verify(id, way, samples = {}) {
  const missing = way.filter((kind) => !samples[kind]);
  const others = kiosk.ways.filter((other) => other.join() !== way.join()).map((other) => element("button", {
    className: "quiet",
    textContent: `Use ${other.map((kind) => NAMES[kind]).join(" and ")}`,
    onclick: () => verify(id, other),
  }));
  const place = { step: `ID ${id}`, taken: way.length - missing.length, count: way.length, others };
  capture(missing[0], place, async (sample) => {
    const given = { ...samples, [missing[0]]: sample };
    if (missing.length > 1) return verify(id, way, given);
    const answer = await call("verify", { id, samples: given, request_id: crypto.randomUUID() });
    if (answer.result === "accepted") return result("yes", "Accepted", answer.name, ACCEPTED_MS);
    if (answer.result === "rejected") {
      const advice = "Check your ID and try again, or ask for help.";
      return result("no", "Not accepted", advice, REJECTED_MS, () => verify(id, way));
    }
    verify(id, way, { ...given, [answer.kind]: null });
    note(`Please try again: ${answer.cause}.`);
  });
}

async function enrol(ticket, samples = []) {
  const answer = await call("enrol", { ticket, samples });
  if (answer.result === "enrolled") return result("yes", "You are enrolled", answer.name, REJECTED_MS);
  const kept = samples.filter((_, index) => index !== answer.drop);
  const step = `${answer.name} · ${kept.length + 1} of ${answer.wanted}`;
  capture(answer.kind, { step, taken: kept.length, count: answer.wanted }, (sample) =>
    enrol(ticket, [...kept, sample]));
  if (answer.result === "again") note(`Sample ${answer.drop + 1} was not kept: ${answer.cause}.`);
  else if (kept.length) note("Good. Once more, please.", true);
}

function onSubmit(selector, step) {
  const form = $(selector);
  form.onsubmit = (event) => {
    event.preventDefault();
    const text = form.querySelector("input").value.trim();
    if (text) busy(form, () => step(text));
  };
}

onSubmit("#who", (id) => verify(id, kiosk.ways[0]));
onSubmit("#ticket", (ticket) => enrol(ticket));
onSubmit("#pairing", (code) => call("pair", { code }).then(home));
$("#begin-enrolment").onclick = () => show("ticket");
$("#cancel").onclick = home;
$("#result").onclick = (event) => event.target === $("#again") || home();

function stillHere() {
  if ($("#who:not([hidden]), #ticket:not([hidden], [inert]), #capture:not([hidden], [inert])")) homeIn(IDLE_MS);
}

addEventListener("pointerdown", stillHere);
addEventListener("keydown", (event) => {
  stillHere();
  // The next person's badge scanner types while the last answer is still up.
  if (event.key === "Escape" || (kiosk && !$("#result").hidden && /^\S$/u.test(event.key))) home();
  else if (event.key === "Enter" && event.target === $("#prompt")) $("#done").click();
});

function tick() {
  $("#clock").textContent = new Date().toLocaleTimeString([], { timeStyle: "short" });
}

tick();
setInterval(tick, 1000);
home();
