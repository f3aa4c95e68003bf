"""The training base, on a model whose steps can be followed by hand."""

import numpy as np
import pytest
import torch

from clinlab.core.errors import ClinlabError
from clinlab.modeling.epochs import EpochTrainingModule
from clinlab.modeling.fitting import TrainingContext
from clinlab.modeling.learner import parameter_groups
from clinlab.modeling.settings import OptimizerSettings, TrainerSettings


class OneWeight(EpochTrainingModule):
    """Its loss is `gradient` times its only weight. It takes three steps in an epoch."""

    def __init__(self, gradient=1.0, correction=0.0):
        super().__init__(OptimizerSettings(lr=0.4), warmup_steps=2, seed=0)
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.gradient, self.correction = gradient, correction
        self.steps = []

    def train_dataloader(self):
        return self.loader(np.arange(3), 1, len)

    def training_step(self, batch, batch_idx):
        return self.weight.sum() * self.gradient

    def on_before_optimizer_step(self, optimizer):
        self.weight.grad += self.correction

    def on_train_batch_end(self, *_):
        lr = self.trainer.optimizers[0].param_groups[0]["lr"]
        self.steps.append({"lr": lr, "gradient": self.weight.grad.item(), "training": self.training})


def fit(model, folder, **trainer):
    settings = TrainerSettings(accelerator="cpu", precision="32-true", **trainer)
    TrainingContext(trainer=settings).fit(model, 2, folder, validate=False)
    return model.steps


def test_the_learning_rate_warms_up_and_then_falls_across_epochs(tmp_path):
    assert [step["lr"] for step in fit(OneWeight(), tmp_path)] == pytest.approx([0.2, 0.4, 0.4, 0.3, 0.2, 0.1])


def test_a_model_that_was_loaded_in_eval_mode_trains_in_train_mode(tmp_path):
    assert all(step["training"] for step in fit(OneWeight().eval(), tmp_path))


def test_a_correction_of_the_gradients_comes_before_clipping(tmp_path):
    steps = fit(OneWeight(gradient=1.0, correction=-5.0), tmp_path, gradient_clip_val=2.0)

    assert steps[0]["gradient"] == pytest.approx(-2.0)


def test_a_loss_that_is_not_finite_names_the_key_to_lower(tmp_path):
    with pytest.raises(ClinlabError, match=r"diverged at step 0: the loss is inf\. Set a lower optimizer\.lr\.$"):
        fit(OneWeight(gradient=torch.inf), tmp_path)


def test_an_error_in_a_spawned_process_reaches_the_user_without_its_traceback(tmp_path):
    from modeling.test_learner import OneWeight as Importable

    with pytest.raises(ClinlabError, match=r"^Training diverged at step 0.*optimizer\.lr\.$"):
        fit(Importable(gradient=torch.inf), tmp_path, devices=2)


def test_parameters_keep_the_order_that_stored_optimizer_states_rely_on():
    frozen, _, head = model = torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in range(3)))
    frozen.requires_grad_(False)
    names = {weight: name for name, weight in model.named_parameters()}

    groups = parameter_groups(model, lr=0.1, weight_decay=0.01, head=head, head_lr=0.5)

    assert [([names[w] for w in each["params"]], each["initial_lr"], each["weight_decay"]) for each in groups] == [
        (["1.weight"], 0.1, 0.01),
        (["2.weight"], 0.5, 0.01),
        (["1.bias"], 0.1, 0.0),
        (["2.bias"], 0.5, 0.0),
    ]
