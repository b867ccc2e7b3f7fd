// Polls the demo for its present frame, and draws it.
const POLL_MS = 300;
const HOUR_S = 3600;
const DAY_S = 24 * HOUR_S;
const [BLUE, WARM] = charts.colours;
const GREY = "#97a3b4";
const RULE = "#e8ecf1";
// Steep at first, so that the suburbs at night show on the scale of the centre at noon.
const CROWD = [[0, "#edf1f7"], [0.06, "#c3d7f0"], [0.2, "#6fa6e0"], [0.5, "#1f5fbf"], [1, "#0b1f45"]];
const HORIZONS = { hour: HOUR_S, day: DAY_S, week: 7 * DAY_S, month: 30 * DAY_S };

const { $, whole, counted } = charts;
const percent = (share) => `${Math.round(100 * share)}%`;
const utc = (at_s, parts) => new Date(1000 * at_s).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
const weekday = (at_s) => utc(at_s, { weekday: "long" });
const timeOfDay = (at_s) => utc(at_s, { hour: "2-digit", minute: "2-digit" });

let city = null;
let frame = null;
let busiest = 1;
const drawn = new Map();

// Drawing a chart is costly, and most frames change only some of them.
function drawIfChanged(element, drawChart, traces, layout) {
  const content = JSON.stringify(traces, (key, value) => (key === "geojson" ? null : value));
  if (drawn.get(element) !== content) drawChart(element, traces, layout);
  drawn.set(element, content);
}

function duration(seconds) {
  if (seconds < HOUR_S) return counted(Math.round(seconds / 60), "minute");
  if (seconds < 2 * DAY_S) return counted(Math.round(seconds / HOUR_S), "hour");
  return counted(Math.round(seconds / DAY_S), "day");
}

const timeAxis = (more) => ({
  type: "log",
  range: [Math.log10(12 * 60), Math.log10(42 * DAY_S)],
  tickvals: Object.values(HORIZONS),
  ticktext: Object.keys(HORIZONS),
  gridcolor: "#cfd6e0",
  griddash: "dot",
  fixedrange: true,
  ...more,
});
const shareAxis = (more) => ({ range: [-0.02, 1.04], tickformat: ".0%", gridcolor: RULE, zerolinecolor: RULE, fixedrange: true, ...more });

function introduce() {
  $("story").textContent =
    `${whole(city.subscribers)} simulated people have just been given fresh pseudonyms. Cellprint sees only which of ` +
    `${whole(city.cells)} cells each pseudonym uses, and compares that with how everyone moved in the ` +
    `${city.history_days} days before.`;
  if (!frame.curve?.length) return;
  $("curve-note").textContent =
    `Of the pseudonyms that have changed cell and whose owner has a profile, by the “${city.model}” model. ` +
    `A blind guess is right about once in ${whole(city.subscribers)}.`;
}

function drawClock() {
  if (frame.phase === "learning") {
    $("status").textContent = frame.done < 1 ? "Building profiles from the week before" : "Indexing the profiles";
    $("progress").value = frame.done;
    return;
  }
  const elapsed_s = frame.clock_s - city.start_s;
  const days = Math.ceil(city.days);
  const day = `Day ${Math.min(Math.floor(elapsed_s / DAY_S) + 1, days)} of ${days}`;
  $("clock").textContent = `${weekday(frame.clock_s)} ${timeOfDay(frame.clock_s)}`;
  $("progress").value = elapsed_s / (city.days * DAY_S);
  $("status").textContent = frame.phase === "ended" ? "The feed has ended" : `${day}, city time`;
}

function drawCurve(points) {
  const line = (key, name, more) => ({
    name,
    x: points.map((point) => point.elapsed_s),
    y: points.map((point) => point[key]),
    text: points.map((point) => `after ${duration(point.elapsed_s)}, of ${counted(point.traces, "pseudonym")}`),
    mode: "lines+markers",
    hovertemplate: "%{y:.1%} %{text}<extra></extra>",
    ...more,
  });
  const sizes = points.map((point) => (Object.values(HORIZONS).includes(point.elapsed_s) ? 12 : 6));
  const traces = [
    line("top1", "First guess is right", {
      line: { color: WARM, width: 3 },
      marker: { size: sizes, opacity: 1, line: { color: "#fff", width: 1 } },
      fill: "tozeroy",
      fillcolor: "rgba(200, 80, 30, 0.08)",
    }),
    line("topk", `Among the top ${city.top_k}`, { line: { color: BLUE, width: 2, dash: "dot" }, marker: { size: 5 } }),
  ];
  drawIfChanged($("curve"), charts.draw, traces, {
    xaxis: timeAxis({ title: { text: "Time observed", standoff: 4 } }),
    yaxis: shareAxis({ dtick: 0.25 }),
    legend: { x: 0.99, y: 0.05, xanchor: "right", yanchor: "bottom", bgcolor: "rgba(255, 255, 255, 0.85)" },
    margin: { l: 42, r: 16, t: 12, b: 40 },
  });
  for (const point of points) {
    const tile = document.querySelector(`[data-mark="${point.mark}"]`);
    tile?.classList.add("reached");
    if (tile) tile.firstChild.textContent = percent(point.top1);
  }
}

function drawMap() {
  const windows = frame.windows ?? [];
  const shown = windows[$("hour").hidden ? windows.length - 1 : $("hour").valueAsNumber];
  const values = shown?.[document.querySelector("[name=shown]:checked").value] ?? city.hexagons.features.map(() => 0);
  // The scale never shrinks, so that a change of colour is a change in the crowd.
  busiest = values.reduce((most, value) => Math.max(most, value), busiest);
  const look = { zmax: busiest, colorscale: CROWD, showscale: Boolean(shown), hovertemplate: "about %{z:,.0f}<extra></extra>" };
  drawIfChanged($("map"), charts.map, [charts.shapes(city.hexagons, values, look)], { dragmode: false });
  if (!shown) return;
  const end_s = shown.start_s + shown.length_s;
  $("window").textContent = `People per hexagon, ${utc(end_s, { weekday: "short" })} ${timeOfDay(end_s)}`;
  $("map-note").textContent =
    `Every count carries noise (±${whole(shown.error95)}, 19 times in 20) that masks whether any one person ` +
    `was there, at ε = ${city.epsilon} a day. The estimate uses only the noisy counts, and sharpens over the days.`;
}

const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

function verdict({ true_rank, candidates }) {
  if (!candidates.length) return "Nothing tells the profiles apart yet";
  if (true_rank === null) return "The owner has no profile, so every guess is wrong";
  if (true_rank === 0) return "The owner is not among these";
  return true_rank === 1 ? "Identified" : `The owner is guess number ${true_rank}`;
}

function drawExample(example, position) {
  const card = $("examples").children[position] ?? $("examples").appendChild(copyOf("example"));
  const [title, seen, history, list, outcome] = card.children;
  title.textContent = `Pseudonym ${example.letter}`;
  seen.textContent = `${duration(example.elapsed_s.at(-1))}, ${counted(example.transitions, "cell change")}`;
  outcome.textContent = verdict(example);
  outcome.classList.toggle("found", example.true_rank === 1);
  while (list.children.length > example.candidates.length) list.lastChild.remove();
  const lines = example.candidates.map(({ number, probabilities }, rank) => {
    const isOwner = rank + 1 === example.true_rank;
    const row = list.children[rank] ?? list.appendChild(copyOf("candidate"));
    const [name, bar, share] = row.children;
    row.classList.toggle("owner", isOwner);
    name.textContent = `Profile ${number}`;
    share.textContent = bar.firstChild.style.width = percent(probabilities.at(-1));
    const line = { color: isOwner ? WARM : GREY, width: isOwner ? 2.5 : 1.2 };
    return { x: example.elapsed_s, y: probabilities, mode: "lines", line, hoverinfo: "skip" };
  });
  drawIfChanged(history, charts.draw, lines.reverse(), {
    xaxis: timeAxis({ tickfont: { size: 11 }, tickangle: 0 }),
    yaxis: shareAxis({ tickvals: [0, 0.5, 1], tickfont: { size: 11 } }),
    showlegend: false,
    margin: { l: 36, r: 14, t: 8, b: 20 },
  });
}

function draw() {
  drawClock();
  drawCurve(frame.curve ?? []);
  if (frame.phase === "ended" && frame.windows.length > 1) {
    const last = frame.windows.length - 1;
    Object.assign($("hour"), { hidden: false, max: last, value: last });
  }
  drawMap();
  if (frame.phase === "learning") return;
  frame.examples.forEach(drawExample);
  for (const name of ["events", "matches", "events_a_second", "events_a_cpu_second"]) $(name).textContent = whole(frame[name]);
}

const read = async (name) => (await fetch(name)).json();

async function poll() {
  try {
    const next = await read("frame.json");
    if (next.phase !== "starting") {
      // A demo that was started again may be of another city.
      if (frame && (next.events ?? 0) < (frame.events ?? 0)) return location.reload();
      city ??= await read("city.json");
      frame = next;
    }
  } catch {
    $("status").textContent = "The demo has stopped";
    return setTimeout(poll, 8 * POLL_MS);
  }
  if (frame) {
    introduce();
    draw();
  }
  if (frame?.phase !== "ended") setTimeout(poll, POLL_MS);
}

document.addEventListener("input", () => frame && drawMap());
poll();
