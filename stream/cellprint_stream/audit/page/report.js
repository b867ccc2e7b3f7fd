// Each element with data-chart is drawn by the function of that name, from the split that encloses it.
const { summary, names } = JSON.parse(document.getElementById("data").textContent);
const [blue, warm, green, , , grey] = charts.colours;
const shareAxis = (text) => ({ title: { text }, tickformat: ".0%", range: [0, 1.04], automargin: true });
const titled = (text, more = {}) => ({ title: { text }, automargin: true, ...more });
const legend = { orientation: "h", y: 1.02, yanchor: "bottom" };
const dashed = (color) => ({ color, dash: "dash", width: 1.5 });
const level = (y, color) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: dashed(color) });
const upright = (x) => ({ type: "line", yref: "paper", x0: x, x1: x, y0: 0, y1: 1, line: dashed(grey) });

// The main horizons of a split, or all of them if the period is too short for those.
function mainHorizons(split, has) {
  const all = Object.entries(split.accuracy[summary.settings.model]).filter(([, found]) => has(found));
  const main = all.filter(([horizon]) => ["1h", "1d", "1w"].includes(horizon));
  return main.length ? main : all;
}

const withIntervals = (x, rates, more) => ({
  x,
  y: rates.map((rate) => rate.share),
  error_y: {
    array: rates.map((rate) => rate.high - rate.share),
    arrayminus: rates.map((rate) => rate.share - rate.low),
    color: more.type === "bar" ? "#1b2430" : undefined,
    thickness: 1,
    width: 3,
  },
  hovertemplate: "%{x}: %{y:.1%}<extra></extra>",
  ...more,
});

const drawings = {
  headline() {
    const { target } = summary.finding;
    const found = Object.entries(summary.accuracy).filter(([, linking]) => linking.traces);
    const rates = found.map(([, { top1, top1_interval: [low, high] }]) => ({ share: top1, low, high }));
    const color = rates.map(({ low, high }) => (high < target ? "#7cc4a2" : low < target ? "#c4cbd5" : "#eb9f7c"));
    const labels = found.map(([horizon]) => names[horizon].replace("the feed's own pseudonyms", "as now").replace(" ", "<br>"));
    const note = { text: "target", xref: "paper", x: 1, xanchor: "left", y: target, showarrow: false };
    const values = rates.map(({ share, high }, x) => (
      { text: `${Math.round(100 * share)}%`, x, y: high, yanchor: "bottom", showarrow: false }
    ));
    return [[withIntervals(labels, rates, { type: "bar", marker: { color } })], {
      xaxis: titled("How long a pseudonym lasts", { type: "category", tickfont: { size: 11 } }),
      yaxis: { ...shareAxis(""), range: [0, 1.1] },
      shapes: [level(target, green)],
      annotations: [{ ...note, font: { color: green } }, ...values],
      margin: { l: 40, r: 45, t: 5, b: 45 },
    }];
  },

  gallery(split) {
    const lines = mainHorizons(split, (found) => found.traces).map(([horizon, { by_gallery_size: rates }]) =>
      withIntervals(Object.keys(rates).map(Number), Object.values(rates), { name: names[horizon] }));
    const xaxis = titled("Profiles", { type: "log", tickvals: lines[0].x, tickformat: "," });
    return [lines, { xaxis, yaxis: shareAxis("Linked"), legend, showlegend: true }];
  },

  unicity(split) {
    const found = split.unicity.filter(({ unique }) => unique);
    const style = { type: "bar", marker: { color: "#8fb3e3" } };
    const bars = withIntervals(found.map(({ points }) => points), found.map(({ unique }) => unique), style);
    return [[bars], { xaxis: titled("Known points", { dtick: 1 }), yaxis: shareAxis("Only one device fits") }];
  },

  spread(split) {
    const bars = mainHorizons(split, (found) => found.spread).map(([horizon, { spread }]) => (
      { type: "bar", name: names[horizon], x: spread.tenths.map((_, tenth) => (tenth + 0.5) / 10), y: spread.tenths }
    ));
    return [bars, { xaxis: shareAxis("A device's traces linked"), yaxis: titled("Devices"), legend, showlegend: true }];
  },

  reliability(split) {
    const curve = ({ bins, error, traces }, name, color, dash) => ({
      x: bins.map((bin) => bin.probability),
      y: bins.map((bin) => bin.right),
      text: bins.map((bin) => `${bin.traces} traces`),
      name: `${name}: error ${error.toFixed(3)}`,
      mode: "lines+markers",
      line: { color, dash, width: 1.5 },
      marker: { size: bins.map((bin) => 3 + 14 * Math.sqrt(bin.traces / traces)) },
    });
    const curves = mainHorizons(split, (found) => found.reliability).flatMap(([horizon, found], number) => {
      const removed = split.what_ifs?.reliability[horizon];
      const color = charts.colours[number % charts.colours.length];
      const whole = curve(found.reliability, names[horizon], color, "solid");
      return removed ? [whole, curve(removed, "less a fifth", color, "dot")] : [whole];
    });
    const diagonal = { type: "line", x0: 0, y0: 0, x1: 1, y1: 1, line: dashed(grey) };
    const axes = { xaxis: shareAxis("Stated probability"), yaxis: shareAxis("Right") };
    return [curves, { ...axes, shapes: [diagonal], showlegend: true, legend: { x: 0.01, y: 1, bgcolor: "#ffffffaa" } }];
  },

  densities(split, { model, links }) {
    const found = split.paper.methods[model][links];
    const x = found.own.map((_, step) => (step + 0.5) / found.own.length);
    const curves = [
      { x, y: found.own, name: "own profile", line: { color: blue } },
      { x, y: found.other, name: links === "right" ? "all other profiles" : "chosen profile", line: { color: warm } },
    ];
    const shapes = links === "wrong" ? [upright(found.intersection)] : [];
    const layout = { xaxis: titled("Cosine similarity"), yaxis: titled("Density"), shapes, legend };
    return [curves.map((curve) => ({ ...curve, fill: "tozeroy", fillcolor: `${curve.line.color}22` })), layout];
  },

  dendrogram({ paper: { clustering: { links, leaves, cut } } }) {
    const [x, y] = [0, 1].map((axis) => links.flatMap((link) => [...link[axis], null]));
    const ticks = { tickvals: leaves.map((_, leaf) => 10 * leaf + 5), ticktext: leaves.map((size) => (size > 1 ? `${size}` : "")) };
    return [[{ x, y, mode: "lines", line: { width: 1.2 }, hoverinfo: "y" }], {
      xaxis: titled("Profiles", { ...ticks, showgrid: false, zeroline: false, tickfont: { size: 9 } }),
      yaxis: titled("Cosine distance"),
      shapes: [level(cut, warm)],
    }];
  },

  knee({ paper: { clustering: { merges, sizes } } }) {
    const points = { x: merges.map((_, merge) => merge + 2), y: merges, mode: "lines+markers", marker: { size: 4 } };
    return [[points], { xaxis: titled("Clusters"), yaxis: titled("Merge distance"), shapes: [upright(sizes.length)] }];
  },
};

function show(chosen) {
  for (const part of document.querySelectorAll("[data-split]")) part.hidden = Number(part.dataset.split) !== chosen;
  for (const element of document.querySelectorAll("[data-chart]")) {
    if (element.closest("[hidden]")) continue;
    charts.draw(element, ...drawings[element.dataset.chart](summary.splits[chosen], element.dataset));
  }
}

document.getElementById("split")?.addEventListener("change", (event) => show(Number(event.target.value)));
show(summary.splits.length - 1);
