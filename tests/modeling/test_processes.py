"""What holds inside the processes of distributed training."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from clinlab.modeling.epochs import EpochTrainingModule
from clinlab.modeling.settings import OptimizerSettings


class Watched(EpochTrainingModule):
    """Writes down, as its process ends, what is left of the process group."""

    def __init__(self, folder):
        super().__init__(OptimizerSettings(), 1, 0)
        self.layer, self.folder = torch.nn.Linear(1, 1), folder

    def train_dataloader(self):
        return self.loader(np.arange(4), 1, len)

    def training_step(self, batch, number):
        return self.layer(torch.ones(1)).sum()

    def teardown(self, stage):
        threads = [name.read_text().strip() for name in Path("/proc/self/task").glob("*/comm")]
        found = {"gloo": [name for name in threads if "gloo" in name], "cudnn": torch.backends.cuda.cudnn_sdp_enabled()}
        (self.folder / f"{os.getpid()}.json").write_text(json.dumps(found))


@pytest.mark.skipif(sys.platform != "linux", reason="threads are listed from /proc")
def test_a_process_ends_with_no_thread_of_its_group_and_without_cudnn_attention(tmp_path):
    from modeling.test_processes import Watched as Importable

    from clinlab.modeling.fitting import TrainingContext
    from clinlab.modeling.settings import TrainerSettings

    TrainingContext(trainer=TrainerSettings(accelerator="cpu", devices=2)).fit(
        Importable(tmp_path), 2, tmp_path, validate=False
    )

    assert [json.loads(file.read_text()) for file in tmp_path.glob("*.json")] == [{"gloo": [], "cudnn": False}] * 2
