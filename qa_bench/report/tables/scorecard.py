"""One run's figures, for people."""

from qa_bench.evaluation.intervals import Interval
from qa_bench.evaluation.metrics import SHARES, Metric
from qa_bench.evaluation.summary import summarise
from qa_bench.report.table import one_line
from qa_bench.report.tables.figures import counted, fixed, percent, score_text, time_cell
from qa_bench.run import Run
from qa_bench.settings import setting_text
from qa_bench.workspace.run_folder import PREDICTIONS


def scorecard(run: Run) -> str:
    """A heading, then a line for each figure and for whatever must stand beside it."""
    figures, manifest = summarise(run), run.manifest

    def figure(metric: Metric) -> str:
        def text(value: float) -> str:
            return score_text(value, metric) + "%" * (metric in SHARES)

        if metric != figures["metric"]:
            return text(figures[metric])
        low, high = Interval(*figures["ci"])
        return (
            f"{text(figures[metric])}  (95% interval {text(low)} to {text(high)}; "
            f"chance {text(figures['chance'])})"
        )

    lines = []
    ties = f"{percent(figures['ties'])} of questions"
    if run.exam.key:
        lines.append(("Accuracy", figure("accuracy")))
        if figures["map"] is None:
            lines.append(("MRR, MAP", "none: the run holds answers, not rankings"))
        else:
            lines.append(("MRR", f"{fixed(figures['mrr'], 4)}  (of the options' ranking)"))
            lines.insert(0 if figures["metric"] == "map" else 2, ("MAP", figure("map")))
        if figures["exact"] is not None:
            lines.insert(0, ("Exact", figure("exact")))
        if units := figures["clusters"]:
            lines.append(("Interval", f"takes the reading passage as the unit ({units:,} units)"))
        if figures["ties"]:
            worst, best = figures["accuracy_worst"], figures["accuracy_best"]
            ties += f"  (accuracy {percent(worst)} at worst, {percent(best)} at best)"
    else:
        lines.append(("Accuracy", "none: the exam has no key (see `qa-bench evaluate --key`)"))
    lines.append(("Ties", ties))
    if run.exam.key:
        trec = (f"{name} {fixed(v, 4)}" for name, v in figures["trec"].items() if v is not None)
        lines.append(("trec_eval", ", ".join(trec) + "  (ties broken by label)"))
    if figures["missing"]:
        lines.append(("Missing", f"{counted(figures['missing'], 'question')}, counted as wrong"))
    lines += [("Counted", f"{what}: {count:,}") for what, count in manifest.counts.items() if count]
    lines += [("Caveat", caveat) for caveat in manifest.caveats]
    if run.tuned:
        lines.append(("Tuned", "its settings were chosen by this score, which flatters it"))
    if inputs := _inputs(run):
        lines.append(("With", inputs))
    if fit_and_score := manifest.seconds.fit + manifest.seconds.score:
        fit = time_cell(manifest.seconds.fit).text
        lines.append(("Time", f"{time_cell(fit_and_score).text}  (fitting {fit})"))
    lines.append(("Run", str(run.path or run.name)))
    if run.path and not run.exam.key:
        lines.append(("Answers", str(run.path / PREDICTIONS)))
    name = f"{manifest.label} ({manifest.system})" if manifest.label else manifest.system
    heading = f"{name} on {run.exam.title}: {counted(len(run.exam), 'question')}"
    return "".join(
        one_line(line) + "\n"
        for line in [heading, *(f"  {name:<11}{text}" for name, text in lines)]
    )


def _inputs(run: Run) -> str:
    manifest = run.manifest
    given = {"index": manifest.index, "train": manifest.train, "seed": manifest.inputs.seed}
    return ", ".join(
        f"{name}={setting_text(value)}"
        for name, value in [*given.items(), *manifest.changed.items()]
        if value is not None
    )
