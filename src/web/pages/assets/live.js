// Keeps a live page current. It changes only what differs, so scroll position, focus and opened sections stay.
// Every page is complete without it.

/**
 * Makes the children of `old` match those of `fresh`.
 * @param {Element} old
 * @param {Element} fresh
 */
function patch(old, fresh) {
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  olds.slice(news.length).forEach((node) => node.remove());
  news.forEach((next, place) => {
    const node = olds[place];
    if (!node) {
      old.append(next);
    } else if (node instanceof Element && next instanceof Element && node.tagName === next.tagName) {
      node.getAttributeNames().filter((name) => !next.hasAttribute(name)).forEach((name) => node.removeAttribute(name));
      [...next.attributes]
        .filter(({ name, value }) => node.getAttribute(name) !== value)
        .forEach(({ name, value }) => node.setAttribute(name, value));
      patch(node, next);
    } else if (!node.isEqualNode(next)) {
      node.replaceWith(next);
    }
  });
}

/**
 * What a link or a section's handle is known by, wherever it moves on the page.
 * @param {Element} control
 * @returns {string}
 */
function identity(control) {
  return `${control.closest("[id]")?.id} ${control.getAttribute("href")}`;
}

/** @param {Document} fresh */
function show(fresh) {
  const controls = "main a, main summary";
  const focused = document.activeElement?.matches(controls) && identity(document.activeElement);
  for (const section of fresh.querySelectorAll("details")) {
    section.open = document.getElementById(section.id)?.hasAttribute("open") ?? section.open;
  }
  const [old, next] = [document.querySelector("main"), fresh.querySelector("main")];
  if (!old || !next) throw new Error("the answer is not one of these pages");
  document.title = fresh.title;
  document.body.dataset.refresh = fresh.body.dataset.refresh ?? "";
  patch(old, next);
  if (focused && identity(document.activeElement ?? old) !== focused) {
    const moved = [...document.querySelectorAll(controls)].find((control) => identity(control) === focused);
    if (moved instanceof HTMLElement) moved.focus({ preventScroll: true });
  }
}

/**
 * @param {HTMLElement} control Says whether the page is current, and holds the switch.
 * @param {HTMLInputElement} isOn
 */
async function follow(control, isOn) {
  control.hidden = false;
  while (document.body.dataset.refresh) {
    await new Promise((wake) => setTimeout(wake, 1000 * Number(document.body.dataset.refresh)));
    if (document.hidden || !isOn.checked || getSelection()?.type === "Range") continue;
    try {
      // Not `location.href`: fetch refuses an address with a password in it.
      const answer = await fetch(location.origin + location.pathname + location.search, {
        signal: AbortSignal.timeout(30_000),
      });
      if (!answer.ok) throw new Error(answer.statusText);
      show(new DOMParser().parseFromString(await answer.text(), "text/html"));
      control.classList.remove("stale");
    } catch {
      control.classList.add("stale");
    }
  }
  control.hidden = true;
}

const control = document.getElementById("live");
const isOn = control?.querySelector("input");
if (control && isOn) follow(control, isOn);
