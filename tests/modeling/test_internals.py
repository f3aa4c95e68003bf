"""What clinlab relies on inside Lightning and transformers. A failure here means that a new release has changed it."""

from inspect import signature

import pytest
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader

from clinlab.core.errors import ClinlabError
from clinlab.modeling.lightning_internals import allow_one_more_epoch, spawned_ddp
from clinlab.modeling.loading import load_model
from clinlab.modeling.settings import TRAINER_ARGUMENTS, TrainerSettings
from clinlab.modeling.trainer import make_trainer
from clinlab.modeling.transformers_internals import attention_name, no_attention_masks

TWO_PROCESSES = TrainerSettings(accelerator="cpu", devices=2)


@pytest.fixture
def in_a_notebook(monkeypatch):
    monkeypatch.setattr("lightning.pytorch.trainer.connectors.accelerator_connector._IS_INTERACTIVE", True)


def test_the_listed_trainer_arguments_are_lightnings():
    assert set(signature(Trainer).parameters) == TRAINER_ARGUMENTS


def test_lightning_still_refuses_to_spawn_from_a_notebook(in_a_notebook):
    with pytest.raises(ClinlabError, match="interactive"):
        make_trainer(TWO_PROCESSES, strategy=DDPStrategy(start_method="spawn"))


def test_our_strategy_is_accepted_in_a_notebook_and_then_has_a_launcher(in_a_notebook):
    with spawned_ddp() as strategy:
        trainer = make_trainer(TWO_PROCESSES, strategy=strategy)

    assert trainer.strategy.launcher is not None


def test_a_trainer_that_has_finished_can_run_one_more_epoch():
    class Line(LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    trainer, model, steps = make_trainer(TrainerSettings(accelerator="cpu"), max_epochs=1), Line(), []

    for batches in (3, 2, 4):
        allow_one_more_epoch(trainer)
        trainer.fit(model, DataLoader(torch.ones(batches, 1)))
        steps.append(trainer.global_step)

    assert steps == [3, 5, 9]


def test_the_name_of_the_attention_is_the_one_that_was_set(tiny_bert):
    model = load_model(tiny_bert)
    before = attention_name(model)

    model.set_attn_implementation("eager")

    assert (before, attention_name(model)) == ("sdpa", "eager")


def test_modernbert_builds_no_masks_when_told_not_to(tiny_modernbert):
    model = load_model(tiny_modernbert)

    def has_masks(**arguments):
        masks = []
        for layer in model.layers:
            layer.register_forward_pre_hook(
                lambda _, __, given: masks.append(given["attention_mask"]), with_kwargs=True
            )
        model(input_ids=torch.full((1, 200), 7), **arguments)
        return any(mask is not None for mask in masks)

    assert has_masks()
    assert not has_masks(**no_attention_masks(model))
