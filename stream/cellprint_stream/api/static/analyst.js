// The analyst's page. It uses the same routes as any other client, and keeps the key in memory only.
const { $, whole, counted } = charts;
const clock = (hour) => `${String(hour).padStart(2, "0")}:00`;
const shifted = (day, days) => new Date(Date.parse(day) + days * 864e5).toISOString().slice(0, 10);
const STRONGEST = 12;
const chosen = new Set();
let about, grid, shown;
let latestRequest = 0;
let dayStarts = [];
let ceiling = 1;

async function call(path, parameters = {}, body) {
  const headers = { "Content-Type": "application/json", "X-API-Key": $("key").value.trim() };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const reply = await fetch(`${path}?${new URLSearchParams(parameters)}`, options);
  if (!reply.ok) throw new Error((await reply.json().catch(() => ({}))).detail ?? reply.statusText);
  return reply.json();
}

// Runs `work`, and shows in the element `id` what it returns or why it failed.
async function reporting(id, work) {
  try {
    const text = await work();
    if (text === undefined) return;
    $(id).textContent = text;
    $(id).classList.remove("error");
  } catch (error) {
    $(id).textContent = error.message[0].toUpperCase() + error.message.slice(1);
    $(id).classList.add("error");
  }
}

// The map

const local = (ms, options) => new Date(ms).toLocaleString("sv", { timeZone: about.timezone, ...options });
const localDay = (ms) => local(ms, { dateStyle: "short" });

function showDay() {
  const day = $("day").value;
  if (!day) return;
  const step = about.window_s * 1000;
  const until = Math.min(Date.parse(shifted(day, 2)), Date.parse(about.published_until));
  dayStarts = [];
  for (let start = Date.parse(shifted(day, -1)); start < until; start += step) {
    if (localDay(start) === day) dayStarts.push(start);
  }
  $("slider").max = Math.max(dayStarts.length - 1, 0);
  for (const format of ["csv", "geojson"]) {
    $(format).href = `counts?${new URLSearchParams({ from: day, until: shifted(day, 1), format })}`;
  }
  showWindow();
}

function showWindow() {
  const request = ++latestRequest;
  reporting("window", async () => {
    const start = dayStarts[$("slider").value];
    const [from, until] = [start, start + about.window_s * 1000];
    const records = start === undefined ? [] : await call("counts", { from: from / 1000, until: until / 1000 });
    if (request !== latestRequest) return undefined;
    shown = records;
    await drawMap();
    if (!records.length) return "Nothing was published for this time.";
    const [begins, ends] = [local(from, { dateStyle: "short", timeStyle: "short" }), local(until, { timeStyle: "short" })];
    return `${begins} to ${ends}. Raw counts are within ${whole(records[0].error95)} of the truth 95% of the time.`;
  });
}

async function drawMap() {
  const values = grid.features.map((_, index) => shown[index]?.[$("measure").value] ?? 0);
  // The scale only grows, so that colours can be compared as the slider moves.
  ceiling = values.reduce((most, value) => Math.max(most, value), ceiling);
  const picked = grid.features.map((feature) => chosen.has(feature.id));
  const first = !$("map").on;
  await charts.map($("map"), [charts.shapes(grid, values, {
    zmax: ceiling,
    text: grid.features.map(({ id, properties }) => `${id} ${JSON.stringify(properties.xy)}`),
    hovertemplate: "%{z:,.0f}<br>%{text}<extra></extra>",
    marker: { line: { color: picked.map((is) => (is ? charts.colours[1] : "#fff")), width: picked.map((is) => (is ? 3 : 0.4)) } },
  })]);
  if (first) $("map").on("plotly_click", ({ points }) => choose(points[0].location));
}

function choose(hexagon) {
  if (!hexagon) chosen.clear();
  else if (!chosen.delete(hexagon)) chosen.add(hexagon);
  $("area").textContent = chosen.size ? `In ${counted(chosen.size, "hexagon")}.` : "Anywhere. Click hexagons on the map to choose an area.";
  $("clear").hidden = !chosen.size;
  showRequest();
  drawMap();
}

// Questions

function dayClauses() {
  const times = [...$("weekdays").querySelectorAll(":checked")].map((box) => Number(box.value));
  const range = { type: "DATE_RANGE", from: $("from").value, to: $("to").value };
  return times.length < 7 ? [range, { type: "TIME_DAYOFWEEK", times }] : [range];
}

function clauses() {
  const [first, last] = [Number($("first-hour").value), Number($("last-hour").value)];
  const hours = Array.from({ length: ((last - first + 24) % 24) + 1 }, (_, later) => (first + later) % 24);
  return [
    ...dayClauses(),
    hours.length < 24 && { type: "TIME_HOUROFDAY", times: hours },
    chosen.size && { type: "AREA", hexagons: [...chosen] },
    $("home").value && { type: $("home").value },
  ].filter(Boolean);
}

const showRequest = () => ($("request").textContent = `POST /query\n${JSON.stringify(clauses())}`);

function price(reply) {
  const days = counted(reply.days.length, "day");
  if (reply.stored) return `Asked before, so free: epsilon ${reply.epsilon} was spent then, on each of ${days}.`;
  if (!("affordable" in reply)) return `This cost epsilon ${reply.cost} on each of ${days}.`;
  const verdict = reply.affordable ? "" : " That is not enough.";
  return `This would cost epsilon ${reply.cost} on each of ${days}, of ${reply.remaining} left.${verdict}`;
}

// Sends a form's request, as a dry run unless its Ask button was pressed, and hands a real answer to `show`.
function onSubmit(form, note, send, show) {
  $(form).addEventListener("submit", async (event) => {
    event.preventDefault();
    const dry = event.submitter.name !== "ask";
    event.submitter.disabled = true;
    await reporting(note, async () => {
      if (!$("key").value.trim()) throw new Error("enter your API key at the top of the page");
      if (!$("weekdays").querySelector(":checked")) throw new Error("choose at least one day of the week");
      const reply = await send({ dry_run: dry, ...($("epsilon").value && { epsilon: $("epsilon").value }) });
      return `${dry ? `The 95% error would be ${whole(reply.error95)}.` : await show(reply)} ${price(reply)}`;
    });
    event.submitter.disabled = false;
    showBudget();
  });
}

function showCount({ count, error95, withheld }) {
  $("figure").textContent = withheld ? "Withheld" : `${whole(count)} ± ${whole(error95)}`;
  return withheld ? `The noisy count is below its 95% error of ${whole(error95)}.` : "The margin holds 95% of the time.";
}

function showBudget() {
  if (!$("key").value.trim()) return;
  reporting("budget", async () => {
    const { clearance, days, share } = await call("budget");
    const asked = days.filter(({ day }) => $("from").value <= day && day <= $("to").value);
    if (!asked.length) return `Clearance ${clearance}.`;
    const least = asked.reduce((one, other) => (other.remaining < one.remaining ? other : one));
    return `Clearance ${clearance}: ${least.remaining} of ${share} left on the days chosen, or ${counted(least.answers_left, "answer")}.`;
  });
}

async function showFlows({ table, error95, floor }, most) {
  const zones = await call("zones", { zones: most });
  const hubs = zones.features.map((feature) => feature.properties);
  const strongest = table
    .flatMap((row, from) => row.map((count, to) => ({ from, to, count })))
    .filter(({ from, to, count }) => from !== to && count >= floor)
    .sort((one, other) => other.count - one.count)
    .slice(0, STRONGEST);
  $("flow-rows").replaceChildren();
  strongest.forEach(({ from, to, count }, rank) => {
    const row = $("flow-rows").insertRow();
    for (const cell of [rank + 1, from, to, `${whole(count)} ± ${whole(error95)}`]) row.insertCell().textContent = cell;
  });
  const lines = strongest.map(({ from, to, count }) => ({
    type: "scattergeo", mode: "lines+markers", hoverinfo: "skip",
    lat: [hubs[from].lat, hubs[to].lat], lon: [hubs[from].lon, hubs[to].lon],
    line: { color: charts.colours[1], width: 1 + (5 * count) / strongest[0].count },
    marker: { color: charts.colours[1], size: [13, 0] },
  }));
  const labels = {
    type: "scattergeo", mode: "text", hoverinfo: "skip", textposition: "top center",
    lat: hubs.map((hub) => hub.lat), lon: hubs.map((hub) => hub.lon), text: hubs.map((_, zone) => String(zone)),
  };
  const outlines = charts.shapes(zones, hubs.map(() => 0.1), {
    showscale: false, hovertemplate: "zone %{location}<extra></extra>", marker: { line: { color: "#fff", width: 1.5 } },
  });
  $("flows-result").hidden = false;
  await charts.map($("flow-map"), [outlines, ...lines, labels]);
  const lead = strongest.length ? "A dot marks the night end." : "No flow stands out from the noise: try more days or fewer zones.";
  return `${lead} Flows under ${whole(floor)} are left out, as noise alone could make them.`;
}

// Setting up

function fillForms() {
  const hours = [...Array(24).keys()];
  $("first-hour").append(...hours.map((hour) => new Option(clock(hour), hour)));
  $("last-hour").append(...hours.map((hour) => new Option(clock(hour + 1), hour, false, hour === 23)));
  $("night-hour").append(...[21, 22, 23, 0, 1, 2, 3, 4].map((hour) => new Option(clock((hour + 1) % 24), hour, false, !hour)));
  ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"].forEach((name, index) => {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: true, value: ((index + 1) % 7) + 1 });
    $("weekdays").appendChild(document.createElement("label")).append(box, ` ${name}`);
  });
  $("from").value = about.days.slice(-30)[0] ?? "";
  $("to").value = about.days.at(-1) ?? "";
  $("home").disabled = !about.homes;
  $("flows").hidden = !about.homes;
  showRequest();
}

function listen() {
  $("day").addEventListener("change", showDay);
  $("slider").addEventListener("input", showWindow);
  $("measure").addEventListener("change", showWindow);
  $("clear").addEventListener("click", () => choose());
  $("query").addEventListener("change", showRequest);
  for (const id of ["key", "from", "to"]) $(id).addEventListener("change", showBudget);
  onSubmit("query", "answer", (spending) => {
    $("figure").textContent = "";
    return call("query", spending, clauses());
  }, showCount);
  let most;
  onSubmit("flows", "flows-note", (spending) => {
    $("flows-result").hidden = true;
    most = $("zones").value;
    return call("flows", { ...spending, hour: $("night-hour").value, zones: most }, dayClauses());
  }, (reply) => showFlows(reply, most));
}

reporting("about", async () => {
  [about, grid] = await Promise.all([call("about"), call("grid")]);
  fillForms();
  listen();
  if (!about.published_until) return "Nothing has been published yet.";
  $("day").max = localDay(Date.parse(about.published_until) - about.window_s * 1000);
  $("day").value = about.days.at(-1) ?? $("day").max;
  $("slider").max = 86400 / about.window_s;
  $("slider").value = Math.floor(43200 / about.window_s);
  showDay();
  return `${counted(about.hexagons, "hexagon")}, ${counted(about.days.length, "complete day")}, times in ${about.timezone}. Every figure has noise added.`;
});
