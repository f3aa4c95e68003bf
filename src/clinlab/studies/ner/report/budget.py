"""A tagger's training budget: the examples that it saw at each site."""

from statistics import fmean

from clinlab.report.budget import TrainingBudget
from clinlab.report.runs import Run
from clinlab.studies.ner.report.methods import is_llm


def training_budget(run: Run) -> TrainingBudget | None:
    if is_llm(run):
        return None
    examples_in_round = run.config.get("steps_per_round", 1) * run.config.get("batch_size", 1)
    planned, rule = run.config.get("rounds") or 0, run.get("details", "stopped")
    used = _rounds_trained(run) * examples_in_round if planned else None
    # A stopping rule may also be met in the last round, and then it has not shortened the training.
    if not rule or 0 < planned <= run.last_round:
        return TrainingBudget(used)
    return TrainingBudget(used, stopped_by=f"strategy.{rule}", planned=planned * examples_in_round)


def _rounds_trained(run: Run) -> float:
    """The mean over the sites, since a site may have been left out of some rounds."""
    if sites := run.get("details", "participation"):
        return fmean(site["rounds"] for site in sites.values()) + run.config.get("tagger.finetune_rounds", 0)
    return run.last_round if run.get("details", "stopped") else run.config["rounds"]
