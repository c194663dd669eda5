// The runs and their episodes, as runs.py wrote them.

const { runs, leastHelpful, metrics, asserts } = JSON.parse(byId("data").textContent);
const episodes = runs.flatMap((run) =>
  run.cases.flatMap(({ episodes: played, ...about }) =>
    played.map((episode) => ({ ...episode, run, about, repeated: played.length > 1 })),
  ),
);

const verdictOf = (episode, metric) => episode.verdicts.find(({ name }) => name === metric);
const scoreOf = (episode, metric) => verdictOf(episode, metric)?.score;
const lacks = (episode, metric) => Boolean(verdictOf(episode, metric)?.unscored);
const rubricOf = ({ run }, metric) => run.rubrics.find(({ name }) => name === metric);
const withOutcome = (episode, outcome) => episode.assertions.filter((item) => item.outcome === outcome);
const playedIn = (run, name) => episodes.filter((episode) => episode.run === run && episode.about.name === name);

function title({ about, trajectory, repeated }) {
  return repeated || trajectory.repeat ? `${about.name} (repeat ${trajectory.repeat})` : about.name;
}
