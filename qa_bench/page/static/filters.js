// Each filter is declared once. Its control, its name in the address and its checks follow.
//
//   label(exam)                 the control's name
//   choices(exam)               {value, name, group?} for a menu; without it, a text box
//   any, noun                   the menu's first line, and what a message calls a choice
//   keeps(exam, value, state)   a test of a question's place in the exam
//   about(exam, value, state)   what the list then holds, in a sentence
//
// A menu with no choices is not shown.

const folded = (words) => words.normalize("NFKC").toLowerCase();
const named = (name) => ({ value: name, name });
const scored = (exam) => exam.systems.filter(({ values }) => values);
const systemOf = (exam, label) => exam.systems.find((system) => system.label === label);
const listChoice = (list) => ({ ...list, name: `${list.name} (${list.places.length})` });

const OUTCOMES = new Map([
  ["Systems differ", (values) => values.some((value) => value !== values[0])],
  ["All right", (values) => values.every((value) => value === 1)],
  ["None right", (values) => values.every((value) => value === 0)],
]);

const SYSTEM_FILTER = {
  any: "Any system",
  noun: "system",
  choices: (exam) => scored(exam).map(({ label }) => named(label)),
  // Ties and seeds give part marks, so with both menus set these are the head-to-head's wins.
  keeps(exam, _, state) {
    const [right, wrong] = ["right", "wrong"].map((name) => systemOf(exam, state.get(name)));
    return (place) => {
      const [better, worse] = [right?.values?.[place], wrong?.values?.[place]];
      if (better === null || worse === null || right?.refused.has(place)) return false;
      if (!right) return worse < 1;
      return wrong ? better > worse : exam.verdicts ? better === 1 : better > 0;
    };
  },
  about(exam, _, state) {
    const [right, wrong] = [state.get("right"), state.get("wrong")];
    if (right && wrong) return `Questions on which ${right} did better than ${wrong}.`;
    if (!exam.verdicts) return `Questions on which ${right || wrong} scored ${right ? "over 0" : "under 1"}.`;
    return `Questions that ${right || wrong} ${right ? "got right" : "did not get wholly right"}.`;
  },
};

/** A menu of lists of questions, each {value, name, places, group?, about?}. */
const listFilter = (lists) => ({
  choices: (exam) => lists(exam).map(listChoice),
  keeps(exam, value) {
    const places = new Set(lists(exam).find((list) => list.value === value).places);
    return (place) => places.has(place);
  },
  about: (exam, value) => lists(exam).find((list) => list.value === value).about,
});

const refusals = (exam) =>
  exam.systems
    .filter(({ unanswered }) => unanswered.length)
    .map(({ label, unanswered }) => ({ ...named(label), places: unanswered }));

const FILTERS = {
  search: {
    label: () => "Search",
    placeholder: (exam) => `${exam.contexts.length ? "Passage, question" : "Question"}, answer, subject or id`,
    keeps(exam, value) {
      const words = folded(value).split(/\s+/).filter(Boolean);
      exam.foldedQuestions ??= exam.questions.map(({ id, stem, options, references = [], metadata }) =>
        folded([id, stem, ...options.map((o) => o.text), ...references, ...Object.values(metadata)].join("\n")),
      );
      exam.foldedContexts ??= exam.contexts.map(folded);
      const holds = (place, word) =>
        exam.foldedQuestions[place].includes(word) ||
        exam.foldedContexts[exam.questions[place].context]?.includes(word);
      return (place) => words.every((word) => holds(place, word));
    },
  },
  slice: { ...listFilter((exam) => exam.slices), label: () => "Slice", any: "All questions", noun: "slice" },
  outcome: {
    label: () => "Outcome",
    any: "Any",
    noun: "outcome",
    choices: (exam) => (scored(exam).length ? [...OUTCOMES.keys()].map(named) : []),
    keeps: (exam, value) => (place) => OUTCOMES.get(value)(scored(exam).map((s) => s.values[place])),
  },
  right: { ...SYSTEM_FILTER, label: (exam) => (exam.verdicts ? "Right" : "Better") },
  wrong: { ...SYSTEM_FILTER, label: (exam) => (exam.verdicts ? "Wrong" : "Worse") },
  failure: { ...listFilter((exam) => exam.failures), label: () => "Failure", any: "Any", noun: "kind of failure" },
  unanswered: {
    ...listFilter(refusals),
    label: () => "Unanswered by",
    any: "All questions",
    noun: "unanswered questions of",
  },
};

const missing = (noun, value) => `This report has no ${noun} “${value}” for this exam.`;

/** The places of the questions that the filters keep: none, if one names what the exam lacks. */
function applyFilters(exam, state) {
  const [tests, problems, notes] = [[], [], []];
  for (const [name, filter] of Object.entries(FILTERS)) {
    const value = state.get(name);
    if (!value) continue;
    const choice = filter.choices ? filter.choices(exam).find((c) => c.value === value) : {};
    if (choice) tests.push(filter.keeps(exam, value, state));
    else problems.push(missing(filter.noun, value));
    if (choice) notes.push(filter.about?.(exam, value, state));
  }
  const places = problems.length ? [] : [...exam.questions.keys()];
  return { places: places.filter((place) => tests.every((test) => test(place))), problems, notes };
}

function filterControl(exam, name, filter) {
  if (!filter.choices) {
    const box = element("input", { name, key: name, type: "search", placeholder: filter.placeholder(exam) });
    return element("label.search", {}, filter.label(exam), box);
  }
  const choices = filter.choices(exam);
  const option = (choice) => new Option(choice.name, choice.value);
  const groups = [...Map.groupBy(choices, ({ group }) => group)].map(([label, group]) =>
    label ? element("optgroup", { label }, group.map(option)) : group.map(option),
  );
  const menu = element("select", { name, key: name }, new Option(filter.any, ""), groups);
  return element("label", { hidden: !choices.length }, filter.label(exam), menu);
}

/** A menu also shows a value that it does not offer, so that the reader can change it. */
function setControl(control, value) {
  control.querySelector(".missing")?.remove();
  if (control.value !== value) control.value = value;
  if (control.selectedIndex < 0) {
    control.append(element("option.missing", { value, selected: true }, `${value} (missing)`));
  }
}
