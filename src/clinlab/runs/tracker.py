"""The tracker: a view of a run's figures. It is given numbers and settings, and never a corpus's text."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clinlab.core.hashing import digest
from clinlab.core.nested import flatten
from clinlab.studies.base import LoggerSettings

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger

    from clinlab.report.build import Report


@dataclass
class Tracker:
    """One tracked run. It starts when first used, since a point that is skipped should not pay for it."""

    settings: LoggerSettings
    folder: Path
    name: str
    group: str | None = None
    job_type: str | None = None
    config: dict[str, Any] = field(default_factory=dict)
    _logger: Any = field(default=None, init=False)

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._logger is None:
            return
        self._logger.finalize("failed" if failure else "success")
        if self.settings.kind == "wandb":
            # A run that is left open merges with the sweep's next one.
            self._logger.experiment.finish(exit_code=int(failure is not None))

    def logger(self) -> "Logger | None":
        if self._logger is None and self.settings.kind != "none":
            self._logger = self._start_wandb() if self.settings.kind == "wandb" else self._start_csv()
            self._logger.log_hyperparams(self.config)
        logger: Logger | None = self._logger
        return logger

    def log(self, figures: Mapping[str, Any]) -> None:
        if logger := self.logger():
            logger.log_metrics(_numbers(figures))

    def log_report(self, report: "Report") -> None:
        if self.settings.kind != "wandb":
            return
        logger: Any = self.logger()
        for table in report.tables:
            rows = [["" if cell is None else str(cell) for cell in row] for row in table.records()]
            logger.log_table(table.name, columns=table.header(), data=rows)
        for figure in report.figures:
            logger.log_image(figure.stem, [str(figure)])

    def _start_csv(self) -> "Logger":
        from lightning.pytorch.loggers import CSVLogger

        return CSVLogger(self.folder / "csv", name=self.name)

    def _start_wandb(self) -> "Logger":
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        import wandb
        from lightning.pytorch.loggers import WandbLogger

        # By default wandb records the console, the command line, the host and the state of git.
        discreet = wandb.Settings(
            console="off",
            disable_git=True,
            disable_code=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
            host="clinlab",
            silent=self.settings.offline,
        )
        self.folder.mkdir(parents=True, exist_ok=True)
        # Lightning could start the run too, but it passes an obsolete argument, which wandb warns of.
        run = wandb.init(
            name=self.name,
            dir=self.folder,
            mode="offline" if self.settings.offline else None,
            project=self.settings.project,
            entity=self.settings.entity,
            group=self.group,
            job_type=self.job_type,
            settings=discreet,
        )
        run.define_metric("trainer/global_step")
        run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
        return WandbLogger(experiment=run)


def group_of(sweep: Path) -> str:
    """A name that a sweep keeps when it is given again, and that no sweep in another folder has."""
    return f"{sweep.name}-{digest(str(sweep))[:6]}"


def _numbers(figures: Mapping[str, Any]) -> dict[str, float]:
    """The numbers in nested mappings, each under its path."""
    return {path: value for path, value in flatten(figures, separator="/").items() if isinstance(value, int | float)}
