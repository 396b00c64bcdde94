// Building blocks. Text reaches the page only through `h`, and only as text nodes.

// h("td.count", {title: "…"}, "text", child, [children]). Empty children are left out.
function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (content[0]?.constructor === Object) Object.assign(element, content.shift());
  for (const child of content.flat(Infinity)) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

// Spells out control characters, and those that turn the writing direction around.
function visible(text) {
  const hidden = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
  return text.replace(hidden, (found) => `\\u{${found.charCodeAt(0).toString(16)}}`);
}

function button(selector, onclick, ...content) {
  return h(`button${selector}`, { type: "button", onclick }, ...content);
}

function badge(state) {
  return h(`span.badge.${STATES[state].tone}`, STATES[state].label);
}

// A bar of [tone, size] segments.
function bar(segments) {
  const segment = ([tone, size]) => h(`i.${tone}`, { style: `flex-grow: ${size * 1000}` });
  return h("span.bar", segments.filter(([, size]) => size > 0).map(segment));
}

function section(title, ...content) {
  return h("section", h("h2", title), content);
}

function searchBox(placeholder, oninput) {
  return h("input.search", { type: "search", placeholder, ariaLabel: placeholder, oninput });
}

// `options` are [value, label]. With nothing to choose between, there is no menu.
function menu(label, options, onchange) {
  const items = options.map(([value, text]) => h("option", { value }, text));
  return options.length > 2 && h("select", { ariaLabel: label, onchange }, items);
}

// Shows `items` a batch at a time, more as the reader nears the end: a page with all of 75,000
// rows would take many seconds to lay out. `after` is where the button for more goes.
function showGradually(container, after, items, render) {
  const BATCH = 100;
  let shown = 0;
  const more = button(".more", showMore);
  const observer = new IntersectionObserver((seen) => seen[0].isIntersecting && showMore());
  function showMore() {
    container.append(...items.slice(shown, (shown += BATCH)).map(render));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  }
  container.replaceChildren();
  after.replaceChildren(items.length > 0 ? more : h("p.empty", "Nothing to show."));
  showMore();
  observer.observe(more);
}

function copyable(command) {
  const code = h("code", command);
  const copy = button(".quiet", async () => {
    getSelection().selectAllChildren(code);
    // The clipboard interface exists only on secure pages.
    await (navigator.clipboard?.writeText(code.textContent) ?? document.execCommand("copy"));
    copy.textContent = "Copied";
  }, "Copy");
  return h("div.command", code, copy);
}
