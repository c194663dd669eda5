// A changed case: the two episodes that `diff` names, side by side.

/** Links to each of a run's episodes of the case, with the one below in bold. */
function repeatLinks(played, shown) {
  const links = played.map((episode) => {
    const text = episode.repeated ? `repeat ${episode.trajectory.repeat}` : title(episode);
    return link(`#${episode.place}`, episode === shown ? element("strong", text) : text);
  });
  return links.length && element("p", "Open ", joined(links, ", "));
}

function sideBySide({ case: name, baseRepeat, newRepeat, step, parting }) {
  const played = runs.map((run) => playedIn(run, name));
  const pair = [baseRepeat, newRepeat].map((repeat, side) =>
    played[side].find(({ trajectory }) => String(trajectory.repeat) === repeat),
  );
  const length = Math.max(...pair.map((episode) => episode?.trajectory.steps.length ?? 0));
  const absence = (run) => (run.cases.some((it) => it.name === name) ? " did not finish this episode." : " lacks this case.");
  const columns = pair.map((episode, side) => [
    element(
      "div",
      episode ? scoreLine(episode) : element("p", letter(runs[side]), absence(runs[side])),
      repeatLinks(played[side], episode),
    ),
    ...(episode ? blocks(episode, length) : []),
  ]);
  const cell = (block, side, line) => element("div.side", block && line && letter(runs[side]), block);
  // The scores and the case come before step 1.
  const partingLine = step ? Number(step) + 1 : null;
  return Array.from({ length: Math.max(...columns.map((column) => column.length)) }, (_, line) => {
    if (!columns.some((column) => column[line])) return null;
    const cells = columns.map((column, side) => cell(column[line], side, line));
    if (line !== partingLine) return element("div.columns.pair", cells);
    return element("div.columns.pair.parting", element("h3", `The trajectories part here: ${parting}`), cells);
  }).filter(Boolean);
}

function setUpChanges() {
  for (const change of document.querySelectorAll("[data-case]")) {
    change.addEventListener("toggle", () => change.append(...sideBySide(change.dataset)), { once: true });
  }
}
