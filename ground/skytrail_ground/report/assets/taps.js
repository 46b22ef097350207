
/** Gates or lips tapped in a clip, traced back to the pixels of the camera's own video. */
class Taps {
  constructor() {
    this.taps = day.taps;
    byId("undo").onclick = () => { this.taps.pop(); this.draw(); };
    byId("save").onclick = () => this.save();
  }

  /** Note which of the clip's frames is showing. */
  show(clip, time) {
    const row = clip?.frames[lastBefore(clip.frames.length, (index) => clip.frames[index][0], time)];
    if (row === this.row) return;
    this.row = row;
    const [, source, time_s, x, y, width] = row ?? [];
    this.frame = source >= 0 ? { ...clip.sources[source], time_s, x, y, width, height: (width * 9) / 16 } : null;
    byId("camera").textContent = this.frame?.camera ?? "";
    this.draw();
  }

  /** At these shares of the picture's width and height. */
  add(across, down) {
    if (!this.frame) return;
    const { camera, video, time_s, x, y, width, height } = this.frame;
    this.taps.push({ kind: day.tapKind, camera, video, time_s, x: x + across * width, y: y + down * height });
    this.draw();
  }

  draw() {
    const frame = this.frame;
    const here = this.taps.filter((tap) => tap.camera === frame?.camera && Math.abs(tap.time_s - frame.time_s) < 0.01);
    byId("tapped").replaceChildren(...here.map((tap) => {
      const ring = document.createElement("b");
      ring.style.left = `${(100 * (tap.x - frame.x)) / frame.width}%`;
      ring.style.top = `${(100 * (tap.y - frame.y)) / frame.height}%`;
      return ring;
    }));
    byId("save").textContent = `Save ${this.taps.length}`;
  }

  save() {
    const file = new Blob([JSON.stringify({ version: 1, taps: this.taps }, null, 1)], { type: "application/json" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "taps.json" }).click();
  }
}
