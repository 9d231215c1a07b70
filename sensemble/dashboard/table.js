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

export default function ({ data, parentElement: root, setTriggerValue }) {
  // Ticks that the server has not yet confirmed. All are sent each time, so fast clicks are safe.
  const pending = (root.pending ??= {});
  const focused = root.activeElement?.value;

  function input(row) {
    if (pending[row.id] === row.ticked) delete pending[row.id];
    const box = element("input", { type: data.input, name: "row", value: row.id });
    box.checked = pending[row.id] ?? row.ticked;
    box.onchange = () => {
      if (data.input === "checkbox") pending[row.id] = box.checked;
      setTriggerValue("ticks", { ...pending, [row.id]: box.checked });
    };
    return box;
  }

  const rows = data.rows.map((row) => {
    const text = element("span", { className: "name" }, row.name);
    const name = element("td", {}, data.input ? element("label", {}, input(row), text) : text);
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
  const head = element("thead", {}, element("tr", {}, element("th", {}, data.title), ...titles));
  root.querySelector(".scroller").replaceChildren(element("table", {}, head, element("tbody", {}, ...rows)));
  if (focused) root.querySelector(`input[value="${focused}"]`)?.focus({ preventScroll: true });
}
