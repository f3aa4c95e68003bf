import os
import string
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["llm_fixtures", "outside_packages"]
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "quick", derandomize=True, max_examples=50, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CLINLAB_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public corpora, with `linking` and `ner` inside."""
    if not os.environ.get("CLINLAB_TEST_DATA"):
        pytest.skip("CLINLAB_TEST_DATA does not name a folder of real corpora")
    return Path(os.environ["CLINLAB_TEST_DATA"])


@pytest.fixture
def clinlab(tmp_path, monkeypatch, capsys):
    """Run the command line in this process, from an empty folder. Returns returncode, stdout and stderr."""
    from clinlab.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, ok=True):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        done = subprocess.CompletedProcess(arguments, status, *capsys.readouterr())
        assert (status == 0) == ok, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def clinlab_command():
    """The start of a command line, for tests that need a process of its own."""
    return [sys.executable, "-m", "clinlab"]


def save_tiny(folder, model_class, tokenizer, **config):
    import torch

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    model_class(model_class.config_class(vocab_size=len(tokenizer), **shape, **config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A folder with a two-layer BERT of random weights, whose tokens are single characters."""
    from transformers import BertModel, BertTokenizer

    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation, *(f"##{c}" for c in letters)]
    tokenizer = BertTokenizer(vocab={token: number for number, token in enumerate(tokens)})
    return save_tiny(tmp_path_factory.mktemp("tiny_bert"), BertModel, tokenizer)


@pytest.fixture(scope="session")
def tiny_roberta(tmp_path_factory):
    """A folder with a two-layer RoBERTa of random weights, whose tokens are single bytes."""
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import RobertaModel, RobertaTokenizer

    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    tokenizer = RobertaTokenizer(vocab={token: number for number, token in enumerate(tokens)}, merges=[])
    folder = tmp_path_factory.mktemp("tiny_roberta")
    return save_tiny(folder, RobertaModel, tokenizer, max_position_embeddings=514, type_vocab_size=1)


@pytest.fixture(scope="session")
def tiny_modernbert(tiny_bert, tmp_path_factory):
    """A folder with a ModernBERT of random weights, whose second layer sees four tokens to either side."""
    from transformers import AutoTokenizer, ModernBertModel

    special = {"pad_token_id": 0, "cls_token_id": 2, "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3}
    folder, tokenizer = tmp_path_factory.mktemp("tiny_modernbert"), AutoTokenizer.from_pretrained(tiny_bert)
    return save_tiny(folder, ModernBertModel, tokenizer, local_attention=8, initializer_range=0.2, **special)


@pytest.fixture
def interrupt_after_round(monkeypatch):
    """A context in which a tagger's training is stopped, as by Ctrl-C, once this round is over."""
    from clinlab.ner.site import TaggerSite

    train = TaggerSite.train

    @contextmanager
    def interrupting(last):
        def train_or_stop(site, weights, round, hooks):
            if round > last:
                raise KeyboardInterrupt
            return train(site, weights, round, hooks)

        with monkeypatch.context() as patch:
            patch.setattr(TaggerSite, "train", train_or_stop)
            yield

    return interrupting
