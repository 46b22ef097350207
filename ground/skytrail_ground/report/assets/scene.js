
/** The line in 3D. Plotly reads tags in its labels, so names are escaped. */
class Scene {
  show(line, reference) {
    const path = (x, y, z, style) => ({ type: "scatter3d", mode: "lines", x, y, z, line: style, hoverinfo: "skip" });
    const grey = { color: "#8794a1", width: 3 };
    const colorscale = day.colours.map((colour, index) => [index / (day.colours.length - 1), colour]);
    const speeds = line.speed.map((speed) => speed ?? 0), scene = this.view(line);
    const traces = [
      { type: "scatter3d", mode: "markers", x: [null], y: [null], z: [null], hoverinfo: "skip",
        marker: { size: 6, color: "#ff2d95" } },
      path(line.x, line.y, line.z, { color: speeds, colorscale, cmin: day.speeds[0], cmax: day.speeds[1], width: 7 }),
      ...(reference ? [path(reference.x, reference.y, reference.z, grey)] : []),
      path(line.x, line.y, line.z.map((z) => (z === null ? null : scene.zaxis.range[0])), { color: "#c5ced8", width: 3 }),
      ...day.lips.map((lip) => path(...lip, grey)),
      { type: "scatter3d", mode: "markers", hoverinfo: "text", marker: { size: 1.6, color: "#14212e" },
        text: day.gates.map(([name]) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;")),
        x: day.gates.map((gate) => gate[1]), y: day.gates.map((gate) => gate[2]), z: day.gates.map((gate) => gate[3]) },
    ];
    const layout = { margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, font: { size: 10 }, scene };
    Plotly.react(byId("scene"), traces, layout, { displayModeBar: false, responsive: true });
    Plotly.Plots.resize(byId("scene"));
  }

  /** True to scale, seen from beside and below the run. */
  view(line) {
    const scene = { aspectmode: "manual", aspectratio: {}, dragmode: day.upKnown ? "turntable" : "orbit" };
    const ranges = ["x", "y", "z"].map((axis) => {
      const known = line[axis].filter((value) => value !== null);
      return [Math.min(...known), Math.max(...known)];
    });
    const size = Math.hypot(...ranges.map(([low, high]) => high - low)) || 1;
    ["x", "y", "z"].forEach((axis, index) => {
      const range = [ranges[index][0] - size / 20, ranges[index][1] + size / 20];
      const title = day.metric && day.upKnown ? ["x, m", "y, m", "Height, m"][index] : "";
      scene[axis + "axis"] = { range, title: { text: title }, showticklabels: day.metric, nticks: 5, showspikes: false,
        showbackground: axis === "z", backgroundcolor: "#f2f5f8", gridcolor: "#dde4eb", zeroline: false };
      scene.aspectratio[axis] = (2 * (range[1] - range[0])) / size;
    });
    const bearing = Math.atan2(line.y.at(-1) - line.y[0], line.x.at(-1) - line.x[0]) - 0.75;
    // The view is fitted to the height, so a narrow one would cut off the ends of the run.
    const back = Math.max((1.15 * byId("scene").clientHeight) / byId("scene").clientWidth, 1) || 1;
    scene.camera = { eye: { x: 2.3 * back * Math.cos(bearing), y: 2.3 * back * Math.sin(bearing), z: 1.1 * back }, center: { z: -0.35 } };
    return scene;
  }

  /** Redrawing is slow, and would undo a turn of the view that is under way, so it waits its turn. */
  move(place) {
    this.place = place;
    this.timer ??= setTimeout(() => {
      this.timer = null;
      if (byId("scene").matches(":active")) return this.move(this.place);
      const [x, y, z] = this.place.map((value) => [[value]]);
      Plotly.restyle(byId("scene"), { x, y, z }, [0]);
    }, 200);
  }
}
