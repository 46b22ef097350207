// Talking to the station. Each answer is asked for, so its age is known without a shared clock.
const SILENT_MS = 3000, RETRY_MS = 300;
const sockets = {};

// Calls `take(data, askedMs)` with each answer, and connects again whenever the socket closes or falls silent.
export function keepAsking(path, take) {
  const socket = (sockets[path] = new WebSocket(`ws://${location.host}${path}`));
  let askedMs, ended = false, timer = setTimeout(end, SILENT_MS);
  function end() {
    if (ended) return;
    ended = true;
    socket.close();
    setTimeout(() => keepAsking(path, take), RETRY_MS);
  }
  function ask() {
    if (ended) return;
    clearTimeout(timer);
    timer = setTimeout(end, SILENT_MS);
    askedMs = performance.now();
    socket.send("?");
  }
  socket.binaryType = "arraybuffer";
  socket.onopen = ask;
  socket.onclose = end;
  socket.onmessage = async ({ data }) => { await take(data, askedMs); ask(); };
}

export function tell(path, text) {
  if (sockets[path].readyState === WebSocket.OPEN) sockets[path].send(text);
}

// The answer, or null if none came in time. With a body, it is a command.
export async function request(path, withinMs, body) {
  const command = body && { method: "POST", body: JSON.stringify(body) };
  const patience = new AbortController();
  setTimeout(() => patience.abort(), withinMs);
  try {
    const answer = await fetch(path, { ...command, signal: patience.signal });
    return answer.ok ? await answer.json() : null;
  } catch {
    return null;
  }
}

export const byId = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
