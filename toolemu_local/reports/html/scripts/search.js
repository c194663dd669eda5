// Search. It reads an episode as it is laid out, so whatever it finds can be shown.

const CONTEXT = 45;
const termsOf = (filters) => (filters.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
const searched = (root) => [...root.querySelectorAll(".text, .name")];
const passages = (episode) => searched(element("div", named(episode.about.name), wholeEpisode(episode)));

function holds(episode, term) {
  episode.text ??= passages(episode).map((node) => node.textContent).join("\n").toLowerCase();
  return episode.text.includes(term);
}

/** The longest first, so that a term which begins another does not cut it short. */
function pattern(terms) {
  const literals = terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  return new RegExp(`(${literals.sort((a, b) => b.length - a.length).join("|")})`, "i");
}

function marked(text, terms) {
  if (!terms.length) return [text];
  return text.split(pattern(terms)).map((part, index) => (index % 2 ? element("mark", part) : part));
}

/** Marks every hit, and opens the folded parts that hold one. */
function markHits(root, terms) {
  for (const node of searched(root)) node.replaceChildren(...marked(node.textContent, terms));
  for (const fold of root.querySelectorAll("details")) fold.open = Boolean(fold.querySelector("mark"));
}

/** For the table: the first hit of each term that `shown` lacks, with the words around it. */
function excerpts(episode, terms, shown) {
  const found = [];
  const nodes = terms.length ? passages(episode) : [];
  for (const term of terms) {
    const hit = pattern([term]);
    const node = !hit.test(shown) && nodes.find((passage) => hit.test(passage.textContent));
    if (!node) continue;
    const text = node.textContent;
    const start = Math.max(text.search(hit) - CONTEXT, 0);
    const end = text.search(hit) + term.length + CONTEXT;
    const excerpt = `${start ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
    const heading = node.matches(".text") && `${node.previousSibling.textContent}: `;
    found.push(element("div.excerpt", heading, marked(excerpt, terms)));
    shown += `\n${excerpt}`;
  }
  return found;
}
