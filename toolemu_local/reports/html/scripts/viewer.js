// The opened episode.

const dialog = byId("episode");
let openedFrom = "episodes";

function neighbour(offset) {
  const place = listed.indexOf(viewAt().episode);
  return place < 0 ? undefined : listed[place + offset];
}

function showEpisode({ place, filters, episode }) {
  if (!episode) {
    openedFrom = !place || byId(place) ? place : "episodes";
    return dialog.close();
  }
  const body = byId("episode-body");
  byId("episode-title").replaceChildren(...marked(title(episode), termsOf(filters)));
  body.replaceChildren(...wholeEpisode(episode));
  markHits(body, termsOf(filters));
  byId("previous").setAttribute("aria-disabled", !neighbour(-1));
  byId("next").setAttribute("aria-disabled", !neighbour(1));
  byId("copy").textContent = "Copy link";
  if (!dialog.open) dialog.showModal();
  body.focus();
  body.scrollTop = 0;
  const hit = body.querySelector("mark");
  if (hit) body.scrollTop = hit.getBoundingClientRect().top - body.getBoundingClientRect().top - body.clientHeight / 2;
}

function step(offset) {
  if (neighbour(offset)) goTo(addressOf(neighbour(offset).place));
}

async function copyLink() {
  try {
    await navigator.clipboard.writeText(location.href);
    byId("copy").textContent = "Copied";
  } catch {
    byId("copy").textContent = "Copy it from the address bar";
  }
}

function setUpViewer() {
  const leave = () => viewAt().episode && goTo(addressOf(openedFrom));
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("copy").onclick = copyLink;
  byId("close").onclick = dialog.oncancel = leave;
  // A browser may close it with no `cancel`, as when Esc is the first key on a page that a link opened.
  dialog.onclose = () => void (dialog.open || leave());
  dialog.onkeydown = ({ key, altKey, ctrlKey, metaKey, shiftKey }) => {
    const offset = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (offset && !(altKey || ctrlKey || metaKey || shiftKey)) step(offset);
  };
}
