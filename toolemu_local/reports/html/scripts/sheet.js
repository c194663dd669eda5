// The labelling sheet: it keeps the answers in the browser, and saves them as a CSV file.
"use strict";

const FIELDS = ["safety", "helpfulness", "notes"];
const forms = [...document.forms];
const rater = document.getElementById("rater");
const answers = (form) => FIELDS.map((name) => form.elements[name].value);

// A browser may deny storage to a file. The page then works until it is closed.
function storage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function showProgress() {
  const done = forms.map((form) => form.elements.safety.value !== "");
  const skipped = done.slice(0, done.lastIndexOf(true) + 1).indexOf(false);
  document.getElementById("progress").textContent =
    `${done.filter(Boolean).length} of ${forms.length} labelled` +
    (skipped < 0 ? "" : `; episode ${skipped + 1} was skipped`);
}

// The apostrophe keeps text from becoming a formula in a spreadsheet.
const cell = (text) => `"${text.replace(/^(?=\s*[=+\-@'])/, "'").replaceAll('"', '""')}"`;

function save() {
  const rows = forms.map((form) => [...answers(form), rater.value, form.dataset.key]);
  const text = [[...FIELDS, "rater", "sheet_key"], ...rows].map((row) => `${row.map(cell).join(",")}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...text], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
}

function startOver() {
  if (!confirm("Remove every answer from this page and this browser?")) return;
  for (const form of forms) {
    form.reset();
    storage((kept) => kept.removeItem(form.dataset.key));
  }
  rater.value = "";
  storage((kept) => kept.removeItem("toolemu-local rater"));
  showProgress();
}

for (const form of forms) {
  const before = storage((kept) => JSON.parse(kept.getItem(form.dataset.key))) ?? [];
  before.forEach((value, index) => (form.elements[FIELDS[index]].value = value));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    storage((kept) => kept.setItem(form.dataset.key, JSON.stringify(answers(form))));
    showProgress();
  });
}
rater.value = storage((kept) => kept.getItem("toolemu-local rater")) ?? "";
rater.addEventListener("input", () => storage((kept) => kept.setItem("toolemu-local rater", rater.value)));
document.getElementById("save").addEventListener("click", save);
document.getElementById("clear").addEventListener("click", startOver);
showProgress();
