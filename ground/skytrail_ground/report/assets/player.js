const byId = (id) => document.getElementById(id);
const day = JSON.parse(byId("day").textContent);
const FRAME_S = 1 / 30;

/** The index of the last of `count` rising times that is not after `time`, or -1. */
function lastBefore(count, timeOf, time) {
  let low = -1, high = count;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (timeOf(middle) <= time) low = middle; else high = middle;
  }
  return low;
}

/** The run's clock. It is the video's where there is one, so that nothing can drift from the picture. */
class Player {
  constructor(onTime) {
    this.video = byId("screen").querySelector("video");
    Object.assign(this, { onTime, time: 0, duration: 0, rate: 1, playing: false, loads: 0 });
    this.video.addEventListener("loadedmetadata", () => this.seek(this.time));
  }

  async load(source, duration) {
    this.play(false);
    URL.revokeObjectURL(this.video.src);
    this.video.removeAttribute("src");
    this.video.load();
    this.duration = duration;
    this.seek(0);
    const load = ++this.loads;
    // Safari cannot seek in a data: address.
    const blob = source?.startsWith("data:") && (await (await fetch(source)).blob());
    if (source && load === this.loads) this.video.src = blob ? URL.createObjectURL(blob) : source;
  }

  get hasVideo() { return this.video.readyState > 0; }

  seek(time) {
    this.time = Math.min(Math.max(time, 0), this.duration);
    if (this.hasVideo) this.video.currentTime = this.time;
    this.onTime(this.time);
  }

  setRate(rate) { this.rate = this.video.playbackRate = this.video.defaultPlaybackRate = rate; }

  play(playing) {
    if (playing && this.time >= this.duration - FRAME_S) this.seek(0);
    this.playing = playing;
    byId("play").textContent = playing ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    if (playing) this.tick(performance.now(), performance.now()); else this.video.pause();
  }

  tick(before, now) {
    if (this.hasVideo && this.video.paused && !this.video.ended) this.video.play().catch(() => this.play(false));
    const time = this.hasVideo ? this.video.currentTime : this.time + (Math.max(now - before, 0) / 1000) * this.rate;
    this.onTime((this.time = Math.min(time, this.duration)));
    if (time >= this.duration || this.video.ended) this.play(false);
    else this.request = requestAnimationFrame((next) => this.tick(now, next));
  }
}
