// The state, the stop button and the runs. What is not fresh is blanked, by this page's own clock.
import { byId, keepAsking, request, setText, tell } from "./link.js";
import { drawMap, fitMap } from "./map.js";
import { checkPicture } from "./picture.js";

const STALE_MS = 500, UNCONFIRMED_MS = 1000, CONFIRMED_SHOWS_MS = 5000, LOW_BATTERY = 0.3;
const HEADLINES = { following: "Following", holding: "Holding", unknown: "State unknown", none: "Recording" };
const FIXES = { THREE_D: "3D", DIFFERENTIAL: "DGPS", RTK_FLOAT: "Float", RTK_FIXED: "RTK" };
let state = null, askedMs = -Infinity, day = null, revision = null, drawing = false;
let stopPressedMs = null, stopConfirmedMs = -Infinity;

const isFresh = () => performance.now() - askedMs < STALE_MS;
const figure = (value, factor, unit) => (value == null ? "–" : `${Math.round(value * factor)}${unit}`);

function showSafety(drone) {
  let [kind, why] = drone ? [drone.safety, drone.why] : ["none", day?.title ?? ""];
  if (!isFresh()) [kind, why] = ["unknown", "no answer from the station"];
  const sinceMs = Math.max(stopPressedMs === null ? -1 : performance.now() - stopPressedMs, (drone?.stopping_s ?? -1) * 1000);
  const failed = sinceMs > UNCONFIRMED_MS;
  byId("safety").className = failed ? "unknown" : kind;
  setText(byId("headline"), failed ? "STOP NOT CONFIRMED" : HEADLINES[kind]);
  setText(byId("why"), failed ? "Tell the pilot to take over" : why);
  const confirmed = kind === "holding" && performance.now() - stopConfirmedMs < CONFIRMED_SHOWS_MS;
  const idle = confirmed ? "The drone confirmed the stop" : "The drone brakes and holds";
  byId("stop").className = failed ? "unconfirmed" : sinceMs >= 0 ? "pending" : "";
  setText(byId("stop-note"), failed ? "Not confirmed. Still sending" : sinceMs >= 0 ? "Stopping…" : idle);
}

function showFigures({ athlete, drone }) {
  setText(byId("speed"), figure(athlete?.speed_m_s, 3.6, ""));
  const doubt = athlete?.speed_sigma_m_s ? `± ${Math.ceil(athlete.speed_sigma_m_s * 3.6)}, ` : "";
  setText(byId("views"), athlete ? `${doubt}${athlete.views} camera${athlete.views === 1 ? "" : "s"}` : "");
  const linked = drone?.fix !== undefined;
  setText(byId("link"), linked ? figure(drone.round_trip_s, 1000, " ms") : "Lost");
  setText(byId("battery"), figure(drone?.battery, 100, "%"));
  setText(byId("height"), figure(drone?.over_ground_m ?? drone?.height_m, 1, " m"));
  if (linked) setText(byId("height-over"), drone.over_ground_m === null ? "Over take-off" : "Over ground");
  setText(byId("fix"), linked ? FIXES[drone.fix] ?? "None" : "–");
  byId("link").classList.toggle("bad", !linked);
  byId("battery").classList.toggle("bad", (drone?.battery ?? 1) < LOW_BATTERY);
}

function showCameras(cameras) {
  const list = byId("cameras");
  if (list.children.length !== cameras.length) list.replaceChildren(...cameras.map(() => document.createElement("li")));
  cameras.forEach(({ name, state: doing }, at) => {
    const item = list.children[at];
    if (item.dataset.state !== doing) item.dataset.state = doing;
    setText(item, ["watching", "sees someone"].includes(doing) ? name : `${name}: ${doing}`);
  });
}

function draw() {
  const now = isFresh() ? state : { cameras: state?.cameras ?? [] };
  document.body.classList.toggle("stale", !isFresh());
  showSafety(now.drone);
  showFigures(now);
  if (day) drawMap(day, now);
  if (!state) return;
  document.body.classList.toggle("no-drone", !state.drone);
  showCameras(state.cameras);
  byId("disk").hidden = !state.disk_trouble;
  setText(byId("disk"), `Not recording: ${state.disk_trouble}`);
  const trouble = state.report_trouble && `No new report: ${state.report_trouble}`;
  setText(byId("reporting"), state.reporting ? "Making the report…" : trouble);
}

function newRow(key) {
  const row = byId("run").content.firstElementChild.cloneNode(true), input = row.querySelector("input");
  row.id = `run-${key}`;
  async function save() {
    const name = input.value;
    input.ariaInvalid = String(!(await request("/name", 2000, { key, name })));
    if (input.ariaInvalid === "true" && row.isConnected) setTimeout(() => input.value === name && save(), 1000);
  }
  input.onchange = save;
  input.onkeydown = (event) => { if (event.key === "Enter") input.blur(); };
  return row;
}

// Rows are kept, so that a name that is being typed survives.
function showRuns() {
  const list = byId("runs"), ids = day.runs.map((run) => `run-${run.key}`);
  [...list.children].filter((row) => !ids.includes(row.id)).forEach((row) => row.remove());
  let older = null;
  day.runs.forEach((run, at) => {
    const row = byId(ids[at]) ?? list.insertBefore(newRow(run.key), older), [input, facts, link] = row.children;
    input.placeholder = `Run ${run.reported_as ?? at + 1}`;
    if (input !== document.activeElement && input.ariaInvalid !== "true") input.value = run.name;
    const time = new Date((day.zero_unix_s + run.start_s) * 1000).toLocaleTimeString([], { timeStyle: "short", hourCycle: "h23" });
    facts.textContent = `${time} · ${(run.end_s - run.start_s).toFixed(0)} s\ntop ${figure(run.top_speed_m_s, 3.6, " km/h")}`;
    if (run.reported_as) link.href = `report/report.html#run-${run.reported_as}`;
    else link.removeAttribute("href");
    older = row;
  });
}

async function fetchDay(wanted) {
  revision = wanted;
  const answer = await request("/day", 5000);
  if (revision !== wanted) return;
  if (!answer) return void (revision = null);
  day = answer;
  fitMap(day);
  showRuns();
}

async function stop() {
  if (stopPressedMs !== null) return;
  stopPressedMs = performance.now();
  draw();
  // By two ways, since either may be blocked.
  const press = String(Math.random());
  let confirmed = false, posting = false;
  while (!confirmed && !state?.stopped.includes(press)) {
    tell("/state", `stop ${press}`);
    if (!posting) {
      posting = true;
      request("/stop", UNCONFIRMED_MS, { press }).then((answer) => { [confirmed, posting] = [answer?.confirmed, false]; });
    }
    await new Promise((go) => setTimeout(go, 100));
  }
  [stopPressedMs, stopConfirmedMs] = [null, performance.now()];
}

// A glove slides, and then there is no click. A key gives a click and nothing else.
byId("stop").addEventListener("pointerdown", stop);
byId("stop").addEventListener("click", (event) => event.detail === 0 && stop());

keepAsking("/state", async (data, whenAskedMs) => {
  [state, askedMs] = [JSON.parse(data), whenAskedMs];
  if (state.revision !== revision) fetchDay(state.revision);
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    draw();
    document.dispatchEvent(new CustomEvent("drawn", { detail: state }));
  });
});
setInterval(() => { checkPicture(); if (!isFresh()) draw(); }, 50);
