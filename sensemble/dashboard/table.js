// A table whose rows may have tick boxes or radio buttons. Users' text only ever goes in as text.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function dots({ folds, mean, title }) {
  const mark = (tag, share) => element(tag, { style: `left: ${100 * share}%` });
  const marks = [...folds.map((share) => mark("i", share)), mark("b", mean)];
  return element("div", { className: "dots", title }, ...marks);
}

function content(cell) {
  if (cell?.folds) return dots(cell);
  if (cell?.href) return element("a", { href: cell.href, target: "_blank" }, cell.text);
  if (cell?.text) return element("div", { className: "bar", style: `--share: ${100 * cell.share}%` }, cell.text);
  return cell ?? "";
}

function table(data) {
  const rows = data.rows.map((row) => {
    const text = element("span", { className: "name" }, row.name);
    const box = element("input", { type: data.input, name: "row", value: row.id });
    const name = element("td", {}, data.input ? element("label", {}, box, text) : text);
    const cells = data.columns.map(({ title, style }) =>
      element("td", { className: style }, content(row.cells[title])),
    );
    return element("tr", {}, name, ...cells);
  });
  const titles = data.columns.map(({ title, style, help }) =>
    element("th", { className: style, title: help }, title),
  );
  const head = element("thead", {}, element("tr", {}, element("th", {}, data.title), ...titles));
  return element("table", {}, head, element("tbody", {}, ...rows));
}

export default function ({ data, parentElement: root, setTriggerValue }) {
  // New elements would lose a click that is under way, so they are made only for new content.
  const shown = JSON.stringify(data, (key, value) => (key === "ticked" ? undefined : value));
  const scroller = root.querySelector(".scroller");
  if (scroller.shown !== shown) {
    const focused = root.activeElement?.value;
    scroller.shown = shown;
    scroller.replaceChildren(table(data));
    if (focused) root.querySelector(`input[value="${focused}"]`)?.focus({ preventScroll: true });
  }

  // Ticks that the server has not yet confirmed. All are sent each time, so fast clicks are safe.
  const pending = (root.pending ??= {});
  for (const id of Object.keys(pending)) {
    if (!data.rows.some((row) => row.id === id && row.ticked !== pending[id])) delete pending[id];
  }
  root.querySelectorAll("input").forEach((box, at) => {
    const row = data.rows[at];
    box.checked = pending[row.id] ?? row.ticked;
    box.onchange = () => {
      if (data.input === "checkbox") pending[row.id] = box.checked;
      setTriggerValue("ticks", { ...pending, [row.id]: box.checked });
    };
  });
}
