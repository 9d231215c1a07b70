// A table of runs with tick boxes. Users' text only ever goes in as text.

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
  return cell ?? "";
}

export default function ({ data, parentElement: root, setTriggerValue }) {
  // Ticks that the server has not yet confirmed. All are sent each time, so fast clicks are safe.
  const pending = (root.pending ??= {});
  const focused = root.activeElement?.value;

  const rows = data.rows.map((row) => {
    if (pending[row.id] === row.ticked) delete pending[row.id];
    const box = element("input", { type: "checkbox", value: row.id });
    box.checked = pending[row.id] ?? row.ticked;
    box.onchange = () => {
      pending[row.id] = box.checked;
      setTriggerValue("ticks", { ...pending });
    };
    const name = element("td", {}, element("label", {}, box, element("span", {}, row.name)));
    const cells = data.columns.map(({ title, style }) =>
      element("td", { className: style }, content(row.cells[title])),
    );
    return element("tr", {}, name, ...cells);
  });
  for (const id of Object.keys(pending)) {
    if (!data.rows.some((row) => row.id === id)) delete pending[id];
  }

  const titles = data.columns.map(({ title, style, help }) =>
    element("th", { className: style, title: help }, title),
  );
  const head = element("thead", {}, element("tr", {}, element("th", {}, "Run"), ...titles));
  root.querySelector(".scroller").replaceChildren(element("table", {}, head, element("tbody", {}, ...rows)));
  if (focused) root.querySelector(`input[value="${focused}"]`)?.focus({ preventScroll: true });
}
