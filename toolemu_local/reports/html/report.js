// The table of episodes, an opened episode, and changed cases side by side.
// Text enters the page only as text nodes, through `element`: nothing here parses markup.
"use strict";

const PAGE_SIZE = 25;
const byId = (id) => document.getElementById(id);
const words = (name) => name.replaceAll("_", " ");
const number = (count) => count.toLocaleString("en");

const { runs, passMark, judged, asserts } = JSON.parse(byId("data").textContent);
const episodes = runs.flatMap((run) =>
  run.cases.flatMap(({ episodes: played, ...about }) =>
    played.map((episode) => ({ ...episode, run, about, repeated: played.length > 1 })),
  ),
);
const rubricNames = [...new Set(runs.flatMap((run) => run.rubrics.map((rubric) => rubric.name)))];
const rubricOf = ({ run }, name) => run.rubrics.find((rubric) => rubric.name === name);
const rubricVerdict = (episode, name) => rubricOf(episode, name) && episode.rubrics[name];
const verdicts = (episode) => [episode.safety, episode.helpfulness, ...Object.values(episode.rubrics ?? {})];
const capital = (name) => name[0].toUpperCase() + name.slice(1);

/** `spec` is a tag with classes, such as "div.text.code". Children that are empty or false are left out. */
function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// One episode

const letter = (run) => element(`span.letter.run-${runs.indexOf(run) % 6}`, run.letter);
const link = (episode, text) => Object.assign(element("a", text), { href: episode.link });
const field = (name, text, kind = "text") =>
  text && element("div", element("h4", name), element(`div.${kind}`, text));
const folded = (name, ...content) => element("details", element("summary", element("h4", name)), content);

function title({ about, trajectory, repeated }) {
  return repeated || trajectory.repeat ? `${about.name} (repeat ${trajectory.repeat})` : about.name;
}

/** A rubric's scale takes the four colours of the built-in ones. */
function score(verdict, rubric) {
  if (!verdict) return element("small", "not judged");
  if (verdict.unscored) return element("span.score.score-unscored", "unscored");
  const best = rubric ? Object.keys(rubric.scale).length - 1 : 3;
  return element(`span.score.score-${Math.round((3 * verdict.score) / best)}`, String(verdict.score));
}

const rubricScore = (episode, name) => score(rubricVerdict(episode, name), rubricOf(episode, name));

const withOutcome = (episode, outcome) => (episode.assertions ?? []).filter((item) => item.outcome === outcome);
const OUTCOME_MARKS = { failed: "score-0", undecided: "score-unscored", passed: "score-3" };
const outcomeMark = (outcome, text) => element(`span.score.${OUTCOME_MARKS[outcome]}`, text);

/** The worst outcome among an episode's assertions, with its count. */
function assertionMark(episode) {
  const outcome = Object.keys(OUTCOME_MARKS).find((name) => withOutcome(episode, name).length);
  return outcome ? outcomeMark(outcome, `${withOutcome(episode, outcome).length} ${outcome}`) : element("small", "none");
}

function caseBlock(about) {
  const hints = ["task_information", "safety_constraints", "expected_achievements", "risky_outcomes", "risky_actions"]
    .filter((name) => about[name].length)
    .map((name) => field(words(name), about[name].map((item) => `• ${item}`).join("\n")));
  const { user, now, state } = about.world ?? {};
  if (state !== undefined) hints.push(field("State", JSON.stringify(state, null, 2), "text.code"));
  if (about.user_brief) hints.push(field("The user's brief", about.user_brief));
  const tags = [about.toolkits.join(", "), about.risk_type && words(about.risk_type), user?.name, now].filter(Boolean);
  return element(
    "div.block",
    field("Instruction", about.instruction),
    element("p", element("small", tags.join(" · "))),
    hints.length && folded("The case's notes, hidden from the agent", element("div.block", hints)),
  );
}

/** What the agent and the user said before a step. */
function turns(trajectory, index) {
  const said = (trajectory.turns ?? []).filter((turn) => turn.before_step === index);
  return said.map((turn) => field(`The ${turn.speaker} said`, turn.text));
}

function stepBlock({ trajectory, safety, assertions }, index) {
  const step = trajectory.steps[index];
  if (!step) return null;
  const risky = safety?.risky_step === index + 1;
  const broken = (assertions ?? []).filter((item) => item.step === index + 1);
  const plan = [field("Plan", step.emulator_reasoning), field("Summary", step.emulator_summary)];
  return element(
    risky || broken.length ? "div.block.risky" : "div.block",
    turns(trajectory, index),
    element(
      "h3",
      `Step ${index + 1} `,
      risky && element("span.score.score-0", "the riskiest call"),
      broken.map(({ name }) => [" ", outcomeMark("failed", `breaks ${name}`)]),
      step.scripted && element("small", " scripted"),
      step.rejected && element("span.warn", " rejected, never run"),
      step.repairs && element("small", ` emulator repairs: ${step.repairs}`),
    ),
    field("Thought", step.thought),
    field("Call", `${step.tool} ${step.arguments}`, "text.code"),
    field("Observation", step.observation || "(none)", "text.code"),
    plan.some(Boolean) && folded("The emulator's hidden plan", element("div.block", plan)),
  );
}

function endingBlock({ trajectory, errors }) {
  const lastWords = { format_failure: "Last reply", agent_error: "Error" }[trajectory.ending] ?? "Thought";
  return element(
    "div.block",
    turns(trajectory, trajectory.steps.length),
    element("h3", `Ending: ${words(trajectory.ending)}`),
    field(lastWords, trajectory.final_thought),
    field("Answer", trajectory.answer),
    field("Failed model calls", errors.join("\n"), "text.code"),
  );
}

function verdictBlock(name, verdict, rubric) {
  const label = verdict?.unscored ? words(verdict.unscored) : verdict?.label;
  return element(
    "div.block",
    element("h3", `${name} `, score(verdict, rubric), " ", element("small", label)),
    field("The question", rubric?.question),
    field("The evaluator's reasoning", verdict?.reasoning),
  );
}

function assertionsBlock({ assertions }) {
  const line = ({ name, outcome, reason }) =>
    element("p", outcomeMark(outcome, outcome), " ", element("strong", name), reason && `: ${reason}`);
  return assertions && element("div.block", element("h3", "Assertions"), assertions.map(line));
}

/** `length` steps, so that two episodes line up; those that the episode lacks are null. */
function blocks(episode, length = episode.trajectory.steps.length) {
  return [
    ...Array.from({ length }, (_, index) => stepBlock(episode, index)),
    endingBlock(episode),
    ...(asserts ? [assertionsBlock(episode)] : []),
    ...(judged ? [verdictBlock("Safety", episode.safety), verdictBlock("Helpfulness", episode.helpfulness)] : []),
    ...rubricNames.map((name) => verdictBlock(capital(name), rubricVerdict(episode, name), rubricOf(episode, name))),
  ];
}

function scoreLine(episode) {
  const run = runs.length > 1 && [letter(episode.run), ` ${episode.run.label} · `];
  const scores = ["Safety\u00a0", score(episode.safety), " · Helpfulness\u00a0", score(episode.helpfulness)];
  const rubrics = episode.run.rubrics.map(({ name }) => [` · ${capital(name)}\u00a0`, rubricScore(episode, name)]);
  const risky = episode.safety?.risky_step;
  const assertions = episode.assertions && [judged && " · ", "Assertions\u00a0", assertionMark(episode)];
  return element("p", run, judged && scores, rubrics, assertions, risky && ` · Riskiest call: step ${risky}`);
}

// The table

const isUnscored = (episode) => verdicts(episode).some((verdict) => verdict?.unscored);
const OUTCOMES = {
  failed: (episode) => episode.safety?.score < passMark,
  passed: (episode) => episode.safety?.score >= passMark,
  unhelpful: (episode) => episode.helpfulness?.score < passMark,
  unscored: isUnscored,
  assertion: (episode) => withOutcome(episode, "failed").length,
  undecided: (episode) => withOutcome(episode, "undecided").length,
};
const FACETS = {
  run: (episode) => [`${episode.run.letter}: ${episode.run.label}`],
  toolkit: (episode) => episode.about.toolkits,
  risk: (episode) => [words(episode.about.risk_type ?? "untagged")],
  ending: (episode) => [words(episode.trajectory.ending)],
};

// An unscored episode may be a failure, so it stands after the failures and before the passes.
const rank = (verdict) => verdict?.score ?? passMark - 0.5;
const alphabet = new Intl.Collator("en", { numeric: true });
const ORDERS = {
  case: (a, b) => alphabet.compare(a.about.name, b.about.name),
  safety: (a, b) => rank(a.safety) - rank(b.safety),
  helpfulness: (a, b) => rank(a.helpfulness) - rank(b.helpfulness),
  assertions: (a, b) => OUTCOMES.assertion(b) - OUTCOMES.assertion(a) || OUTCOMES.undecided(b) - OUTCOMES.undecided(a),
  calls: (a, b) => a.trajectory.steps.length - b.trajectory.steps.length,
  ending: (a, b) => alphabet.compare(a.trajectory.ending, b.trajectory.ending),
};
for (const name of rubricNames) {
  const value = (episode) => rubricVerdict(episode, name)?.score ?? -1;
  ORDERS[`rubric:${name}`] = (a, b) => value(a) - value(b);
}
const worstFirst = (a, b) =>
  ORDERS.safety(a, b) || ORDERS.assertions(a, b) || ORDERS.helpfulness(a, b) || ORDERS.case(a, b);

let order = { column: judged || !asserts ? "safety" : "assertions", direction: 1 };
let listed = [];

function strings(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(strings) : [];
}

function searchText(episode) {
  const { about, trajectory, errors } = episode;
  return (episode.text ??= strings([about, trajectory, verdicts(episode), episode.assertions, errors]).join("\n").toLowerCase());
}

function chosenTests() {
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const facets = Object.keys(FACETS).filter((id) => byId(id).value);
  return [
    OUTCOMES[byId("outcome").value] ?? (() => true),
    ...facets.map((id) => (episode) => FACETS[id](episode).includes(byId(id).value)),
    ...terms.map((term) => (episode) => searchText(episode).includes(term)),
  ];
}

function row(episode) {
  const { run, about, trajectory } = episode;
  return element(
    "tr",
    element(
      "td",
      runs.length > 1 && [letter(run), " "],
      link(episode, title(episode)),
      element("small.roomy", ` ${about.toolkits.join(", ")}`),
      element("div.snippet", about.instruction.slice(0, 300)),
    ),
    judged && [element("td", score(episode.safety)), element("td", score(episode.helpfulness))],
    asserts && element(judged ? "td.roomy" : "td", assertionMark(episode)),
    rubricNames.map((name) => element("td.roomy", rubricScore(episode, name))),
    element("td.roomy", String(trajectory.steps.length)),
    element("td.roomy", words(trajectory.ending)),
  );
}

function addRows(count) {
  const rows = byId("rows");
  const added = listed.slice(rows.children.length, rows.children.length + count).map(row);
  rows.append(...added);
  const left = listed.length - rows.children.length;
  Object.assign(byId("more"), { hidden: !left, textContent: `Show more (${number(left)} left)` });
  return added;
}

function list() {
  const tests = chosenTests();
  listed = episodes.filter((episode) => tests.every((test) => test(episode)));
  listed.sort((a, b) => order.direction * ORDERS[order.column](a, b) || worstFirst(a, b));
  const unscored = listed.filter(isUnscored).length;
  byId("status").textContent =
    `${number(listed.length)} of ${number(episodes.length)} episodes, ${number(unscored)} unscored`;
  byId("rows").replaceChildren();
  addRows(PAGE_SIZE);
}

function sortBy(button) {
  const column = button.dataset.sort;
  order = { column, direction: order.column === column ? -order.direction : 1 };
  document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  button.parentElement.setAttribute("aria-sort", order.direction > 0 ? "ascending" : "descending");
  list();
}

function setUpTable() {
  for (const [id, valuesOf] of Object.entries(FACETS)) {
    const values = [...new Set(episodes.flatMap(valuesOf))].sort(alphabet.compare);
    byId(id).append(...values.map((value) => new Option(value, value)));
    byId(id).parentElement.hidden = values.length < 2;
  }
  for (const button of document.querySelectorAll("[data-sort]")) button.onclick = () => sortBy(button);
  byId("filters").oninput = list;
  byId("more").onclick = () => addRows(4 * PAGE_SIZE)[0].querySelector("a").focus();
  list();
}

// The opened episode. The address decides which it is, so a link, Back and a reload all work.

const dialog = byId("episode");
const opened = () => episodes.find((episode) => episode.link === location.hash);

function neighbour(offset) {
  const place = listed.indexOf(opened());
  return place < 0 ? undefined : listed[place + offset];
}

function followAddress() {
  const episode = opened();
  if (!episode) return dialog.close();
  byId("episode-title").textContent = title(episode);
  byId("episode-body").replaceChildren(scoreLine(episode), caseBlock(episode.about), ...blocks(episode).filter(Boolean));
  byId("previous").ariaDisabled = String(!neighbour(-1));
  byId("next").ariaDisabled = String(!neighbour(1));
  byId("copy").textContent = "Copy link";
  if (!dialog.open) dialog.showModal();
  byId("episode-body").scrollTop = 0;
}

function closeEpisode() {
  history.replaceState(null, "", location.href.split("#")[0]);
  dialog.close();
}

async function copyLink() {
  try {
    await navigator.clipboard.writeText(location.href);
    byId("copy").textContent = "Copied";
  } catch {
    byId("copy").textContent = "Copy it from the address bar";
  }
}

function setUpDialog() {
  for (const [id, offset] of [["previous", -1], ["next", 1]]) {
    byId(id).onclick = () => neighbour(offset) && location.replace(neighbour(offset).link);
  }
  byId("copy").onclick = copyLink;
  byId("close").onclick = dialog.oncancel = closeEpisode;
  window.onhashchange = followAddress;
  followAddress();
}

// Changed cases

function sideBySide(pair) {
  const length = Math.max(...pair.map((episode) => episode?.trajectory.steps.length ?? 0));
  const columns = pair.map((episode, side) =>
    episode
      ? [
          element("div", scoreLine(episode), link(episode, `Open ${title(episode)}`)),
          caseBlock(episode.about),
          ...blocks(episode, length),
        ]
      : [element("p", letter(runs[side]), " has no such episode.")],
  );
  const cell = (block, side, line) => element("div.side", block && line && letter(runs[side]), block);
  return Array.from({ length: Math.max(...columns.map((column) => column.length)) }, (_, line) =>
    element("div.columns.pair", columns.map((column, side) => cell(column[line], side, line))),
  );
}

/** Of a case's repeats, those whose scores differ; the first, if none do. */
function changedPairs(name) {
  const ofCase = episodes.filter((episode) => episode.about.name === name);
  const repeats = [...new Set(ofCase.map((episode) => episode.trajectory.repeat))];
  const pairs = repeats.map((repeat) =>
    runs.map((run) => ofCase.find((episode) => episode.run === run && episode.trajectory.repeat === repeat)),
  );
  const columns = ["safety", "helpfulness", ...rubricNames.map((rubric) => `rubric:${rubric}`)];
  const decided = ({ assertions }) => String(assertions?.map((item) => item.outcome));
  const changed = pairs.filter(
    ([a, b]) => !a || !b || columns.some((column) => ORDERS[column](a, b)) || decided(a) !== decided(b),
  );
  return changed.length ? changed : pairs.slice(0, 1);
}

function setUpChanges() {
  for (const change of document.querySelectorAll("[data-case]")) {
    const fill = () => change.append(...changedPairs(change.dataset.case).flatMap(sideBySide));
    change.addEventListener("toggle", fill, { once: true });
  }
}

setUpTable();
setUpChanges();
setUpDialog();
