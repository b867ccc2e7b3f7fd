// Charts and numbers in one look, on plotly.js. Maps have no base layer, so they draw without a network.
const charts = (() => {
  const colours = ["#1f5fbf", "#c8501e", "#1d7a53", "#7b4fb5", "#b08900", "#5b6675"];
  const heat = [[0, "#f1f4f9"], [0.15, "#c3d7f0"], [0.45, "#5f9bdc"], [1, "#0d2f66"]];
  const config = { displayModeBar: false, responsive: true };
  const base = {
    colorway: colours,
    font: { family: 'system-ui, "Segoe UI", Roboto, sans-serif', color: "#1b2430" },
    margin: { l: 55, r: 15, t: 15, b: 45 },
    uirevision: "keep",
  };
  const rewound = new WeakMap();
  // plotly downloads a world map for every choropleth, even a hidden one, unless it holds one already.
  window.PlotlyGeoAssets.topojson.world_110m = { type: "Topology", objects: {}, arcs: [] };

  // Draws a chart, or updates it in place.
  const draw = (element, traces, layout = {}) => Plotly.react(element, traces, { ...base, ...layout }, config);

  // GeoJSON's outer rings run anticlockwise, which plotly would read as the whole globe but the shape.
  function clockwise(collection) {
    if (!rewound.has(collection)) {
      const copy = structuredClone(collection);
      for (const { geometry } of copy.features) {
        const polygons = geometry.type === "Polygon" ? [geometry.coordinates] : geometry.coordinates;
        polygons.flat().forEach((ring) => ring.reverse());
      }
      rewound.set(collection, copy);
    }
    return rewound.get(collection);
  }

  // A map trace that colours each feature of `collection` by its entry in `values`.
  const shapes = (collection, values, more = {}) => ({
    type: "choropleth",
    geojson: clockwise(collection),
    locations: collection.features.map((feature) => feature.id),
    z: values,
    zmin: 0,
    zmax: values.reduce((most, value) => Math.max(most, value), 1),
    colorscale: heat,
    marker: { line: { color: "#fff", width: 0.4 } },
    colorbar: { thickness: 10, len: 0.8, outlinewidth: 0 },
    hovertemplate: "%{z:,.0f}<extra></extra>",
    ...more,
  });

  // Draws `shapes` traces, and any scattergeo ones over them.
  const map = (element, traces, layout = {}) =>
    draw(element, traces, {
      geo: { visible: false, fitbounds: "locations", projection: { type: "mercator" } },
      margin: { l: 0, r: 0, t: 0, b: 0 },
      showlegend: false,
      ...layout,
    });

  const $ = (id) => document.getElementById(id);
  const whole = (value) => Math.round(value).toLocaleString("en");
  const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

  return { colours, draw, shapes, map, $, whole, counted };
})();
