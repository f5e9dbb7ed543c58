// Without this script every listed row shows, and the controls stay hidden.
const PAGE = 20;
const byId = (id) => document.getElementById(id);

if (byId("rows")) {
  const plain = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
  const selects = [...byId("controls").querySelectorAll("select")];
  const rows = [...byId("rows").children].map((element) => {
    const is = JSON.parse(element.dataset.is);
    const groups = Object.keys(is).filter((name) => name.startsWith("=")).map((name) => plain(is[name][0]));
    const own = [...element.querySelectorAll("code.own, .own .quote")].map((each) => each.textContent);
    return { element, is, groups, text: plain([...own, ...groups].join(" ")) };
  });
  let room = PAGE;

  // A group's name means that group, even where every prompt lists it. "Country 1" is not "Country 11".
  const searched = (typed) => {
    if (rows.some((row) => row.groups.includes(typed))) return (row) => row.groups.includes(typed);
    const pattern = new RegExp(typed.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&") + (/\d$/.test(typed) ? "(?!\\d)" : ""));
    return (row) => pattern.test(row.text);
  };

  const update = () => {
    const chosen = selects.filter((select) => select.value);
    const typed = plain(byId("search").value);
    const matching = rows
      .filter((row) => chosen.every((select) => row.is[select.name]?.includes(select.value.slice(1))))
      .filter(searched(typed));
    const shown = new Set(matching.slice(0, room));
    for (const row of rows) row.element.hidden = !shown.has(row);
    const filters = chosen.map((select) => `${select.previousSibling.textContent}: ${select.value.slice(1)}`);
    if (typed) filters.push(`“${typed}”`);
    byId("shown").value = filters.length
      ? `Showing ${shown.size} of the ${matching.length} listed rows that match ${filters.join(", ")}.`
      : `Showing ${shown.size} of the ${rows.length} listed rows.`;
    byId("more").hidden = shown.size === matching.length;
    const options = new Set(chosen.map((select) => select.selectedOptions[0].dataset.option));
    byId("options").textContent = ["", ...options, "--full"].join(" ");
  };

  byId("controls").hidden = false;
  byId("controls").addEventListener("input", () => ((room = PAGE), update()));
  byId("more").addEventListener("click", () => ((room *= 4), update()));
  update();
}

// For browsers in which the style sheet cannot unfold them.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details.fold:not([open])")];
  for (const each of unfolded) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of unfolded) each.open = false;
});
