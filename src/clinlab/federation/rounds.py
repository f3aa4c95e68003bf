"""The round loop: the rules of a federation, whatever carries its tasks to the sites."""

import logging
from collections.abc import Iterator, Sequence
from random import Random

import torch

from clinlab.core.hashing import derive_seed, digest
from clinlab.core.records import RoundRecord
from clinlab.federation.progress import Attendance, Model, Progress, Task, TaskResult, Trial
from clinlab.federation.selection import Score, Selection
from clinlab.federation.settings import RoundSettings
from clinlab.federation.site import Weights
from clinlab.federation.weights import WeightStore, cast, mean_of, size_in_bytes

log = logging.getLogger(__name__)


class Federation:
    """Says which tasks are `due`, and moves on as it `accept`s their answers. All its state is progress and shelf."""

    def __init__(
        self, settings: RoundSettings, sites: Sequence[str], seed: int, score: Score, shelf: WeightStore
    ) -> None:
        self.settings, self.sites, self.seed, self.shelf = settings, list(sites), seed, shelf
        self.strategy = settings.strategy.build()
        self.teams = self.strategy.models(sites)
        self.selection = Selection(settings, sites, self.teams, score)
        half = settings.federation.precision == "half" and self.strategy.shares_weights
        self.dtype = torch.float16 if half else torch.float32
        trainers = [site for team in self.teams.values() for site in team]
        self.progress = Progress(
            tasks=[Task(kind="greet", site=site) for site in dict.fromkeys([*sites, *trainers])],
            attendance={site: Attendance() for site in trainers},
        )

    def due(self) -> list[Task]:
        """The tasks that can be done now, side by side. Their answers are to be accepted in this order."""
        due, busy = [], set()
        for task in self.progress.tasks:
            if task.kind != "train":
                due.append(task)
            elif task.model not in busy:
                due.append(task.model_copy(update={"weights": self.progress.models[task.model].weights}))
                if not self.strategy.parallel:
                    busy.add(task.model)
        return due

    def makes_weights(self, task: Task) -> bool:
        """The first site's greeting brings the weights from which every model starts."""
        return task.kind == "train" or (task.kind == "greet" and task.site == self.sites[0])

    def accept(self, task: Task, answer: TaskResult) -> None:
        progress = self.progress
        match task.kind:
            case "greet":
                progress.greetings[task.site] = answer
            case "train":
                self._take_update(task, answer)
            case "score":
                progress.trials[task.model].counts[task.site] = answer.counts["validation"]
            case "conclude":
                for split, counts in answer.counts.items():
                    progress.counts.setdefault(split, {}).setdefault(task.model, {})[task.site] = counts
        self._finish(task)

    def may_skip(self, absent: Sequence[str], waited: float) -> bool:
        """Whether the user's rule lets the federation go on without these sites. All must have agreed to begin."""
        rule = self.settings.federation
        if rule.skip_after is None or waited < rule.skip_after or self.progress.phase == "greeting":
            return False
        return len(self.sites) - len({*absent, *self.progress.absent}) >= rule.min_sites

    def skip(self, task: Task) -> None:
        log.warning("%s has not answered, and is skipped (%s, round %d).", task.site, task.kind, task.round)
        if task.kind == "train":
            self.progress.attendance[task.site].skipped += 1
        self.progress.absent = sorted({*self.progress.absent, task.site})
        self._finish(task)

    def order(self, round: int) -> Iterator[tuple[str, str]]:
        """The (model, site) turns of a round. They depend on nothing but the seed."""
        for model, team in self.teams.items():
            for site in self.strategy.order(team, Random(derive_seed(self.seed, "order", round))):
                yield model, site

    def records(self) -> list[RoundRecord]:
        return [RoundRecord(**record) for record in self.progress.records]  # type: ignore[typeddict-item]

    def selected(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            model: {site: trial.model_dump(include={"round", "samples", "bytes"}) for site, trial in best.items()}
            for model, best in self.progress.best.items()
        }

    def participation(self) -> dict[str, dict[str, int]]:
        return {site: attendance.model_dump() for site, attendance in self.progress.attendance.items()}

    def chosen(self, model: str, site: str) -> Weights:
        return cast(self.shelf[self.progress.best[model][site].weights], torch.float32)

    def last(self, model: str) -> Weights:
        return cast(self.shelf[self.progress.models[model].weights], torch.float32)

    def _take_update(self, task: Task, answer: TaskResult) -> None:
        assert answer.weights
        model, update = self.progress.models[task.model], self.shelf[answer.weights]
        model.samples += answer.size
        model.bytes += self.strategy.transfers(model.last_site, task.site) * size_in_bytes(update)
        model.last_site = task.site
        self.progress.attendance[task.site].rounds += 1
        if self.strategy.parallel:
            share = self.strategy.share(self.progress.greetings[task.site].size)
            model.shares += share
            so_far = self.shelf[model.gathered] if model.gathered else None
            model.gathered = digest("gathered", model.gathered, answer.weights)
            self.shelf[model.gathered] = self.strategy.gather(so_far, update, share / (model.shares or 1))
        else:
            model.weights = answer.weights

    def _finish(self, task: Task) -> None:
        progress = self.progress
        progress.tasks.remove(task.model_copy(update={"weights": None}) if task.kind == "train" else task)
        if progress.trials and not any(task.kind == "score" for task in progress.tasks):
            self._judge()
        while not progress.tasks and progress.phase != "finished":
            self._advance()
        self.shelf.keep_in_memory(progress.live())

    def _advance(self) -> None:
        progress = self.progress
        progress.absent = []
        match progress.phase:
            case "greeting":
                start = progress.greetings[self.sites[0]].weights
                assert start
                progress.models = {model: Model(weights=start) for model in self.teams}
                progress.phase = "training"
            case "training" if progress.open:
                self._close_round()
            case "training" if progress.round < self.settings.rounds and not progress.stopped:
                self._open_round()
            case "training":
                progress.phase = "concluding"
                progress.tasks = [self._final("conclude", model, site) for site in self.sites for model in self.teams]
            case "concluding":
                progress.phase = "closing"
                progress.tasks = [self._final("close", self.own_model(site), site) for site in self.sites]
            case "closing":
                progress.phase = "finished"

    def _final(self, kind: str, model: str, site: str) -> Task:
        trial = self.progress.best[model][site]
        return Task.model_validate(
            {"kind": kind, "site": site, "model": model, "round": trial.round, "weights": trial.weights}
        )

    def own_model(self, site: str) -> str:
        return next((model for model, team in self.teams.items() if site in team), next(iter(self.teams)))

    def _open_round(self) -> None:
        round = self.progress.round + 1
        self.progress.open = True
        self.progress.tasks += [Task(kind="train", site=site, model=m, round=round) for m, site in self.order(round)]

    def _close_round(self) -> None:
        progress, settings = self.progress, self.settings
        progress.open = False
        progress.round += 1
        evaluated = min(progress.round + -progress.round % settings.evaluate_every, settings.rounds)
        for name, model in progress.models.items():
            self._merge(model)
            wanted = evaluated - progress.round < settings.strategy.average_last
            model.recent = [*model.recent, model.weights][-settings.strategy.average_last :] if wanted else []
            if progress.round == evaluated:
                self._try(name, model)
        # Unless the scores can end training, a site hands them in with its next turn, which saves a lap of transfers.
        if progress.round < settings.rounds and settings.strategy.patience is settings.strategy.target is None:
            self._open_round()

    def _merge(self, model: Model) -> None:
        if model.gathered and self.strategy.parallel:
            memory = self.shelf[model.memory] if model.memory else {}
            merged = self.strategy.merge(self.shelf[model.weights], self.shelf[model.gathered], memory)
            model.weights = digest("merged", model.gathered)
            self.shelf[model.weights] = cast(merged, self.dtype)
            if memory:
                model.memory = digest("memory", model.gathered)
                self.shelf[model.memory] = memory
            model.gathered, model.shares = None, 0

    def _try(self, name: str, model: Model) -> None:
        progress, weights = self.progress, model.weights
        if len(model.recent) > 1:
            weights = digest("mean", model.recent)
            self.shelf[weights] = cast(mean_of(self.shelf[each] for each in model.recent), self.dtype)
        progress.trials[name] = Trial(round=progress.round, weights=weights, samples=model.samples, bytes=model.bytes)
        progress.tasks += [
            Task(kind="score", site=site, model=name, round=progress.round, weights=weights) for site in self.sites
        ]

    def _judge(self) -> None:
        progress = self.progress
        self.selection.judge(progress)
        for model, trial in progress.trials.items():
            stamp = trial.model_dump(include={"round", "samples", "bytes"})
            progress.records += [
                {**stamp, "model": model, "site": site, "split": "validation", "counts": trial.counts[site]}
                for site in self.sites
                if site in trial.counts
            ]
        progress.trials = {}
