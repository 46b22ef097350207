// The drone's picture. A pick names the picture that was under the finger, and the drone tracks on from there.
import { byId, keepAsking, request, setText } from "./link.js";

const STALE_MS = 800, NOTE_MS = 4000, TAP_MS = 500, TAP_PX = 40;
const NOTES = {
  DONE: "Picked. Check the box",
  FAILED: "Not picked. Tap the athlete again",
  LATE: "Tap ignored: the picture was too old",
  WAITING: "The pick was not answered. Check the box, or stop",
};
const canvas = byId("picture"), pen = canvas.getContext("2d");
let shown = null, touch = null, noteTimer, picking = false;

const ageMs = () => (shown ? performance.now() - shown.takenMs : Infinity);

async function show(data, askedMs) {
  const bytes = new Uint8Array(data), end = bytes.indexOf(10);
  if (end < 0 || document.hidden) return;
  const about = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const image = await createImageBitmap(new Blob([bytes.subarray(end + 1)]));
  // In step with the screen, so that `shown` is what the coach sees.
  await new Promise(requestAnimationFrame);
  const { width, height } = image;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  pen.drawImage(image, 0, 0);
  image.close();
  for (const [colour, thickness] of about.box ? [["#000", 7], ["#3dff7a", 3]] : []) {
    const [x, y, w, h] = about.box;
    Object.assign(pen, { strokeStyle: colour, lineWidth: (thickness * height) / 480 });
    pen.strokeRect(x * width - 6, y * height - 6, w * width + 12, h * height + 12);
  }
  shown = { ...about, takenMs: askedMs - about.age_when_asked_s * 1000 };
  checkPicture();
}

export function checkPicture() {
  byId("screen").classList.toggle("stale", ageMs() > STALE_MS);
  if (shown && ageMs() > STALE_MS) setText(byId("no-picture"), `Picture is ${Math.ceil(ageMs() / 1000)} s old`);
}

function note(text) {
  Object.assign(byId("picked"), { textContent: text, hidden: false });
  clearTimeout(noteTimer);
  noteTimer = setTimeout(() => { byId("picked").hidden = true; }, NOTE_MS);
}

// A thumb that holds the tablet, or a sleeve that brushes it, must not move the drone to someone else.
canvas.addEventListener("pointerdown", (event) => {
  touch = event.button === 0 ? { down: event, picture: ageMs() > STALE_MS ? null : shown } : null;
});

canvas.addEventListener("pointerup", (event) => {
  if (event.pointerId !== touch?.down.pointerId) return;
  const { down, picture } = touch, slidPx = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY);
  touch = null;
  if (event.timeStamp - down.timeStamp > TAP_MS || slidPx > TAP_PX) note("To pick, tap briefly");
  else if (!picking) pick(down, picture);
});

async function pick({ clientX, clientY }, picture) {
  const frame = canvas.getBoundingClientRect();
  const scale = Math.min(frame.width / canvas.width, frame.height / canvas.height);
  const x = 0.5 + (clientX - frame.left - frame.width / 2) / (scale * canvas.width);
  const y = 0.5 + (clientY - frame.top - frame.height / 2) / (scale * canvas.height);
  if (x < 0 || x > 1 || y < 0 || y > 1) return;
  if (!picture) return note(NOTES.LATE);
  note("Picking…");
  picking = true;
  const answer = await request("/pick", NOTE_MS, { session: picture.session, picture_s: picture.picture_s, x, y });
  picking = false;
  note(NOTES[answer?.result ?? "WAITING"]);
}

keepAsking("/picture", show);
