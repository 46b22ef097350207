
// Shows one run at a time, and ties its charts, tables, 3D line and video to one clock.
const sections = [...document.querySelectorAll("section")];
const dataOf = (section) => (section.data ??= JSON.parse(section.querySelector("script").textContent));
const pressed = (id) => byId(id).getAttribute("aria-pressed") === "true";
const scene = new Scene(), taps = new Taps(), player = new Player(showTime);
let shown;

/** The index of the nearest of these rising times, or -1 if it is over `reach` away. */
function nearest(times, time, reach) {
  const before = lastBefore(times.length, (index) => times[index] ?? times[index + 1], time);
  const distance = (index) => Math.abs((times[index] ?? Infinity) - time);
  const best = [before, before + 1, before + 2].reduce((a, b) => (distance(b) < distance(a) ? b : a));
  return distance(best) <= reach ? best : -1;
}

function readout(line, at, time) {
  if (at < 0) return `${time.toFixed(2)} s\nNot seen`;
  const views = line.views[at] ? `, ${line.views[at]} view${line.views[at] > 1 ? "s" : ""}` : "";
  const place = day.metric ? `${line.distance[at].toFixed(0)} m, place ±${line.sigma[at].toFixed(2)} m` : "No scale";
  return `${time.toFixed(2)} s, ${line.speed[at].toFixed(1)} ±${line.speedSigma[at].toFixed(1)} ${day.unit}\n${place}${views}`;
}

function showTime(time) {
  const { line, cursors, clip } = dataOf(shown);
  const reach = Math.max(0.1, player.duration / 600), at = nearest(line.time, time, reach);
  byId("position").value = time;
  byId("readout").textContent = readout(line, at, time);
  scene.move(["x", "y", "z"].map((axis) => line[axis][at] ?? null));
  taps.show(clip, time);
  shown.querySelectorAll(".cursor").forEach((cursor, chart) => {
    const [times, xs, ys] = cursors[chart], index = nearest(times, time, 2 * reach);
    cursor.hidden = index < 0;
    Object.assign(cursor.style, { left: `${xs[index] / 10}%`, top: `${ys[index] / 10}%` });
  });
  for (const body of shown.querySelectorAll("tbody")) {
    const current = [...body.rows].findLast((row) => row.dataset.time <= time + FRAME_S);
    for (const row of body.rows) row.classList.toggle("current", row === current);
  }
}

function showRun() {
  shown = sections.find((section) => `#${section.id}` === location.hash) ?? sections[0];
  for (const section of sections) section.classList.toggle("shown", section === shown);
  for (const row of document.querySelectorAll("[data-run]")) row.classList.toggle("current", `run-${row.dataset.run}` === shown.id);
  const { line, reference, clip } = dataOf(shown);
  shown.querySelector(".stage").append(byId("player"));
  byId("screen").hidden = !clip;
  byId("mark").hidden = !clip;
  byId("marking").hidden = !(clip && pressed("mark"));
  byId("position").max = line.time.at(-1);
  player.load(shown.querySelector("source")?.getAttribute("src"), line.time.at(-1));
  scene.show(line, reference === null ? null : dataOf(byId(`run-${reference}`)).line);
}

function seekInChart(plot, event) {
  const box = plot.getBoundingClientRect(), weight = plot.closest(".map") ? box.height : 0;
  const [times, xs, ys] = dataOf(shown).cursors[[...shown.querySelectorAll(".plot")].indexOf(plot)];
  const x = (event.clientX - box.left) / box.width, y = (event.clientY - box.top) / box.height;
  const distances = xs.map((_, index) => Math.hypot((xs[index] / 1000 - x) * box.width, (ys[index] / 1000 - y) * weight));
  if (times.length) player.seek(times[distances.indexOf(Math.min(...distances))]);
}

function step(frames) {
  player.play(false);
  const rows = dataOf(shown).clip?.frames ?? [];
  const next = rows[lastBefore(rows.length, (index) => rows[index][0], player.time) + frames]?.[0];
  player.seek(Math.abs(next - player.time) < 4 * FRAME_S ? next + 0.005 : player.time + frames * FRAME_S);
}

function toggle(id) {
  byId(id).setAttribute("aria-pressed", !pressed(id));
  return pressed(id);
}

byId("play").onclick = () => player.play(!player.playing);
byId("back").onclick = () => step(-1);
byId("forward").onclick = () => step(1);
byId("slow").onclick = () => player.setRate(toggle("slow") ? 0.25 : 1);
byId("mark").onclick = () => { byId("marking").hidden = !toggle("mark"); player.play(false); };
byId("position").oninput = (event) => player.seek(event.target.valueAsNumber);
byId("screen").onclick = (event) => {
  const box = byId("screen").getBoundingClientRect();
  if (!pressed("mark") || player.playing) player.play(!player.playing);
  else if (!player.video.seeking) taps.add((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
};
for (const plot of document.querySelectorAll(".plot")) {
  plot.onclick = (event) => seekInChart(plot, event);
  plot.onpointermove = (event) => { if (event.buttons && Math.abs(event.movementX) >= Math.abs(event.movementY)) seekInChart(plot, event); };
}
document.addEventListener("click", (event) => {
  const { time, run } = event.target.closest("tr")?.dataset ?? {};
  if (time) player.seek(Number(time));
  if (run) location.hash = `run-${run}`;
});
addEventListener("hashchange", () => { if (location.hash !== "#runs") { showRun(); shown.scrollIntoView(); } });
document.body.classList.add("live");
byId("player").hidden = false;
showRun();
