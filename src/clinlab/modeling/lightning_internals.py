"""All that clinlab needs from Lightning beyond its documented API.

Written for lightning 2.6. tests/modeling/test_internals.py fails if a release changes what is relied on here.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy


@contextmanager
def spawned_ddp() -> Iterator[DDPStrategy]:
    """A DDP strategy that also works in a notebook. Build the Trainer inside the block, and fit after it.

    The processes start from the model in memory. Lightning's default runs the command line again, which in a sweep
    would start the whole sweep again.

    In a notebook, a new Trainer refuses a strategy whose launcher spawns, because the new processes could not import
    classes that the notebook defines. clinlab's classes can be imported, and Lightning has no option to say so. So the
    strategy shows no launcher while the Trainer is being built.
    """
    strategy = _SpawnedDDP(start_method="spawn", broadcast_buffers=False)
    yield strategy
    strategy.shows_launcher = True


def allow_one_more_epoch(trainer: Trainer) -> None:
    """Make the next `fit` of a Trainer run exactly one epoch.

    `Trainer.max_epochs` cannot be set, and building a new Trainer for each round would lose fp16's loss scale.
    """
    trainer.fit_loop.max_epochs = trainer.current_epoch + 1


class _SpawnedDDP(DDPStrategy):
    shows_launcher = False

    @property
    def launcher(self) -> Any:
        return super().launcher if self.shows_launcher else None

    def teardown(self) -> None:
        super().teardown()
        if torch.distributed.is_initialized():
            # The process aborts if a thread of its process group is still running when Python exits. The threads end
            # only once nothing refers to the group, and DDP's wrapper refers to it from inside a reference cycle.
            torch.distributed.destroy_process_group()
            gc.collect()
