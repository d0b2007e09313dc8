// SPDX-License-Identifier: BSD-2-Clause
// Every name comes from the traced program, so text enters the page through text nodes alone.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return (unit ? value.toPrecision(3) : Math.round(value)) + units[unit];
}

const formatCount = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);
const formatBytes = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const formatShare = (share) => `${(100 * share).toFixed(1)}%`;

function formatSeconds(seconds) {
  if (seconds >= 7200) return `${(seconds / 3600).toFixed(1)} h`;
  if (seconds >= 120) return `${(seconds / 60).toFixed(1)} min`;
  return `${Number(seconds.toFixed(1))} s`;
}

function addTabs(box, titles, choose) {
  const buttons = titles.map((title) => element("button", "", title));
  const press = (index) => {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
    choose(index);
  };
  buttons.forEach((button, index) => button.addEventListener("click", () => press(index)));
  box.append(...buttons);
  press(0);
}
