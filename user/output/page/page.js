// SPDX-License-Identifier: BSD-2-Clause
// The heading, the timeline and the tables.
const CHARTS = [
  { title: "Births/s", field: "born", rate: true, format: formatCount },
  { title: "Allocated/s", field: "bytes", rate: true, format: formatBytes },
  { title: "Alive", field: "alive_bytes", format: formatBytes },
  { title: "RSS", field: "rss", format: formatBytes },
  { title: "GC pauses/s", field: "pause_ns", rate: true,
    format: (ns) => `${(ns / 1e6).toFixed(1)} ms` },
];

const endOf = (moment) => moment.start + moment.seconds;

function plot(moments, values, rate) {
  const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, area, line] = ["svg", "polygon", "polyline"].map(svgElement);
  const top = Math.max(...values) || 1;
  const [start, end] = [moments[0].start, endOf(moments.at(-1))];
  const point = (time, value) => `${(100 * (time - start)) / (end - start)},${98 - (96 * value) / top}`;
  // A rate holds over its whole moment. A level is read at the moment's end.
  const points = moments.flatMap((moment, i) => [
    ...(rate || !i ? [point(moment.start, values[i])] : []), point(endOf(moment), values[i]),
  ]).join(" ");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  line.setAttribute("points", points);
  area.setAttribute("points", `0,100 ${points} 100,100`);
  svg.append(area, line);
  return svg;
}

function addChart({ title, field, rate, format }) {
  const known = data.timeline.filter((moment) => moment[field] !== null && moment.seconds > 0);
  const sum = (name) => known.reduce((total, moment) => total + moment[name], 0);
  // The sliver that is left when a recording ends is too short to have a rate.
  const moments = known.filter((moment, i) =>
    !rate || !i || i < known.length - 1 || moment.seconds > known[i - 1].seconds / 10);
  if (!moments.length) return;
  const values = moments.map((moment) => moment[field] / (rate ? moment.seconds : 1));
  const [start, end] = [moments[0].start, endOf(moments.at(-1))];
  const overall = rate ? `${format(sum(field) / sum("seconds"))} mean` : format(values.at(-1));
  const reading = element("b", "", overall);
  const svg = plot(moments, values, rate);
  svg.addEventListener("mousemove", (event) => {
    const bounds = svg.getBoundingClientRect();
    const time = start + ((end - start) * (event.clientX - bounds.left)) / bounds.width;
    const index = Math.max(0, moments.findLastIndex((moment) => moment.start <= time));
    reading.textContent = `${format(values[index])} at ${formatSeconds(endOf(moments[index]))}`;
  });
  svg.addEventListener("mouseleave", () => (reading.textContent = overall));
  byId("timeline").append(element("div", "card chart", element("p", "", title, reading), svg,
    element("p", "axis", ...[start, end].map((time) => element("span", "", formatSeconds(time))))));
}

function findInFlame(place) {
  byId("search").value = /^.*?:\d+/.exec(place)?.[0] ?? place;
  search();
  byId("search").scrollIntoView({ block: "nearest" });
}

function tableOf(columns) {
  const cellOf = (column, row) => {
    const cell = element("td", column.text ? "text" : "", column.cells[row]);
    if (column.title === "LINE") {
      cell.classList.add("place");
      cell.addEventListener("click", () => findInFlame(column.cells[row]));
    }
    return cell;
  };
  const titles = columns.map((column) => element("th", column.text ? "text" : "", column.title));
  const rows = columns[0].cells.map((_, row) =>
    element("tr", "", ...columns.map((column) => cellOf(column, row))));
  const table = element("table", "", element("tr", "", ...titles));
  for (const row of rows) table.append(row);
  return table;
}

function showSection(index) {
  const { summary, parts } = data.sections[index];
  const box = byId("section");
  box.replaceChildren(element("p", "summary", summary));
  for (const { title, columns, lines } of parts) {
    if (!lines && !columns.length) continue;
    if (title) box.append(element("h2", "", title));
    box.append(lines ? element("pre", "", lines.join("\n")) : tableOf(columns));
  }
}

function showHeading() {
  const [subject, ...facts] = data.subject.split("  ");
  const started = new Date(1000 * data.start).toLocaleString();
  document.title = `objsnoop: ${subject}`;
  byId("subject").textContent = subject;
  facts.push(formatSeconds(data.seconds), data.slowdown, `lost ${data.lost}`, started);
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  const lossCount = Object.keys(data.losses).length;
  const item = (text) => element("li", "", text);
  byId("losses").append(...data.notes.slice(0, lossCount).map(item));
  byId("notes").append(...[data.note, ...data.notes.slice(lossCount)].filter(Boolean).map(item));
}

showHeading();
CHARTS.forEach(addChart);
startFlame();
addTabs(byId("sections"), data.sections.map((section) => section.title), showSection);
