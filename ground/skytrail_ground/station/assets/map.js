// The course from above, north up, drawn from what the station knows and from nothing else.
import { byId } from "./link.js";

const INK = "#14212e", BLUE = "#0b62c4", RED = "#c2221a", GREEN = "#0b7a3b", PINK = "#e6007e";
const MARGIN_PX = 26, LEAST_M = 60, TRAIL_POINTS = 300, TRAIL_GAP_M = 15, LABELLED_CAMERAS = 8;
const canvas = byId("map"), pen = canvas.getContext("2d");
let width = 0, height = 0, bounds = null, trail = [];

new ResizeObserver(([{ contentRect }]) => {
  ({ width, height } = contentRect);
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
}).observe(canvas);

// The view only ever widens, so that it does not swim.
function include([x, y]) {
  bounds ??= [x, y, x, y];
  bounds = [Math.min(bounds[0], x), Math.min(bounds[1], y), Math.max(bounds[2], x), Math.max(bounds[3], y)];
}

export function fitMap(day) {
  bounds = null;
  const corridor = day.zones.filter((zone) => !zone.keep_out).flatMap((zone) => zone.rings.flat());
  [...corridor, ...day.gates, ...day.line, ...Object.values(day.cameras)].forEach(include);
}

function paint(path, stroke, lineWidth, fill) {
  Object.assign(pen, { strokeStyle: stroke, lineWidth, fillStyle: fill, lineJoin: "round", lineCap: "round" });
  if (fill) pen.fill(path, "evenodd");
  pen.stroke(path);
}

function lines(rings, closed) {
  const path = new Path2D();
  for (const ring of rings) {
    [...ring.slice(0, 1), ...ring].forEach(([x, y], at) => (at ? path.lineTo(x, y) : path.moveTo(x, y)));
    if (closed) path.closePath();
  }
  return path;
}

function dot([x, y], radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

// `corners` are pixels ahead and to the right, of something that faces `heading` from north.
function shape([x, y], heading, corners) {
  const [sin, cos] = [Math.sin(heading), Math.cos(heading)];
  return lines([corners.map(([ahead, right]) => [x + ahead * sin + right * cos, y - ahead * cos + right * sin])], true);
}

function drawScale(scale) {
  const decade = 10 ** Math.floor(Math.log10(90 / scale));
  const metres = [5, 2, 1].map((step) => step * decade).find((length) => length * scale <= 90);
  paint(lines([[[12, height - 12], [12 + metres * scale, height - 12]]]), INK, 3);
  Object.assign(pen, { fillStyle: INK, font: "600 15px system-ui, sans-serif" });
  pen.fillText(`${metres} m`, 12, height - 20);
  pen.fillText("N ↑", width - 38, 22);
}

export function drawMap(day, { athlete, drone, cameras }) {
  const place = athlete?.position_m;
  if (place) {
    const moved = trail.length ? Math.hypot(place[0] - trail.at(-1)[0], place[1] - trail.at(-1)[1]) : Infinity;
    if (moved > 0.5) trail = moved > TRAIL_GAP_M ? [place] : [...trail.slice(-TRAIL_POINTS), place];
  }
  [place, drone?.position_m].filter(Boolean).forEach(include);
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  if (!bounds || Math.min(width, height) <= 2 * MARGIN_PX) return;
  const [left, bottom, right, top] = bounds, room = (pixels, metres) => (pixels - 2 * MARGIN_PX) / Math.max(metres, LEAST_M);
  const scale = Math.min(room(width, right - left), room(height, top - bottom));
  const at = ([x, y]) => [width / 2 + (x - (left + right) / 2) * scale, height / 2 - (y - (bottom + top) / 2) * scale];

  for (const zone of day.zones) {
    const path = lines(zone.rings.map((ring) => ring.map(at)), zone.area);
    const [edge, inside] = zone.keep_out ? [RED, "#f6c9c6"] : [GREEN, "#e4f4ea"];
    paint(path, edge, 2 * zone.buffer_m * scale + 4);
    paint(path, inside, 2 * zone.buffer_m * scale + 0.01, zone.area && inside);
  }
  paint(lines([day.line.map(at)]), "#8794a1", 2);
  day.gates.forEach((gate, number) => paint(dot(at(gate), 1.5), number % 2 ? BLUE : RED, 3));
  for (const { name, state } of cameras.filter((camera) => camera.placed)) {
    const pose = day.cameras[name], colour = ["watching", "sees someone"].includes(state) ? GREEN : RED;
    if (!pose) continue;
    Object.assign(pen, { fillStyle: colour, font: "600 13px system-ui, sans-serif" });
    if (cameras.length <= LABELLED_CAMERAS) pen.fillText(name, at(pose)[0] + 18, at(pose)[1] + 4);
    paint(shape(at(pose), Math.atan2(pose[2], pose[3]), [[0, 0], [15, -7], [15, 7]]), colour, 2, state === "sees someone" ? colour : "#fff");
  }
  paint(lines([trail.map(at)]), place ? PINK : "#8794a1", 3);
  if (place) paint(dot(at(place), 9), "#fff", 3, PINK);
  if (drone?.position_m) paint(shape(at(drone.position_m), drone.heading_rad ?? 0, [[16, 0], [-11, 12], [-5, 0], [-11, -12]]), "#fff", 2, INK);
  drawScale(scale);
}
