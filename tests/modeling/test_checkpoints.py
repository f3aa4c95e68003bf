"""Checkpoints in the layouts in which they are published."""

import io
import json
import os
import shutil
import subprocess
import sys

import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file
from small_linking import write_task

import clinlab
from clinlab.core.errors import ClinlabError
from clinlab.modeling.loading import load_model, load_tokenizer
from clinlab.ner.network import new_network
from clinlab.ner.settings import LoraSettings, TaggerSettings

TINY_RUN = ["rounds=4", "steps_per_round=2", "data.limit=6", "data.simulator.sections=0", "logger=none"]
SHAPE = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}


@pytest.fixture
def folder(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "backbone")


def change_weights(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def test_transposed_matrices_train_and_resume_like_plain_ones(clinlab, folder, tiny_bert, interrupt_after_round):
    weights = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    torch.save(
        {name: w.T.contiguous().T if w.ndim == 2 else w for name, w in weights.items()}, folder / "pytorch_model.bin"
    )
    arguments = ["ner", *TINY_RUN, "checkpoint_every=1", "tagger.finetune_rounds=1"]
    clinlab(*arguments, f"backbone.name={tiny_bert}", "output_dir=plain")

    with interrupt_after_round(2):
        clinlab(*arguments, f"backbone.name={folder}", "output_dir=resumed", ok=False)
    clinlab(*arguments, f"backbone.name={folder}", "output_dir=resumed")

    plain, resumed = (load_file(min((folder.parent / run).rglob("model.safetensors"))) for run in ("plain", "resumed"))
    torch.testing.assert_close(resumed, plain, rtol=0, atol=0)


@pytest.mark.parametrize("prefix", ["module.", "module.bert.", "_orig_mod.", "bert."])
def test_weights_under_a_wrappers_prefix_are_loaded(folder, tiny_bert, prefix):
    change_weights(folder, lambda weights: {prefix + name: weight for name, weight in weights.items()})

    torch.testing.assert_close(load_model(folder).state_dict(), load_model(tiny_bert).state_dict())
    tagger = new_network(folder, ["X"], TaggerSettings(), LoraSettings(), 0)
    torch.testing.assert_close(tagger.bert.encoder.state_dict(), load_model(tiny_bert).encoder.state_dict())


def test_a_model_made_from_a_wrappers_checkpoint_loads_again(folder, clinlab, tmp_path):
    change_weights(folder, lambda weights: {f"module.{name}": weight for name, weight in weights.items()})
    models = [f"encoder.name={folder}", f"backbone.name={folder}", "candidates=dense", "reranker=pairwise"]

    clinlab("ner", *TINY_RUN, f"backbone.name={folder}", "output_dir=tagging")
    clinlab("link", *write_task(tmp_path / "data"), *models, "reranker.epochs=1", "output_dir=linking")

    expected = load_model(folder).state_dict().keys()
    for saved in ("tagging/model", "linking/model/encoder"):
        assert load_model(tmp_path / saved).state_dict().keys() == expected


def test_a_tokenizer_with_more_words_than_the_model_has_embeddings_is_refused(folder):
    change_config(folder, vocab_size=20)

    with pytest.raises(ClinlabError, match="but the model has 20 embeddings"):
        load_tokenizer(folder)


def test_an_old_pretraining_checkpoint_loads_without_its_heads(folder, tiny_bert):
    def as_published(weights):
        old = {
            name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): w
            for name, w in weights.items()
        }
        extra = {"bert.embeddings.position_ids": torch.arange(512)[None], "cls.predictions.bias": torch.zeros(9)}
        return {f"bert.{name}": weight for name, weight in old.items() if "pooler" not in name} | extra

    change_weights(folder, as_published)

    torch.testing.assert_close(load_model(folder).encoder.state_dict(), load_model(tiny_bert).encoder.state_dict())


@pytest.mark.parametrize(
    "change",
    [
        lambda weights: {f"text_model.{name}": weight for name, weight in weights.items()},
        lambda weights: {name.replace("self.query", "self.Wqkv"): weight for name, weight in weights.items()},
        lambda weights: weights | {"encoder.layer.0.attention.self.distance_embedding.weight": torch.ones(3, 3)},
        lambda weights: weights | {"embeddings.word_embeddings.weight": torch.ones(3, 32)},
    ],
)
def test_weights_of_another_architecture_are_refused(folder, change):
    change_weights(folder, change)

    with pytest.raises(ClinlabError, match="do not fit the bert"):
        load_model(folder)


def test_positions_that_need_the_models_own_code_are_refused(folder):
    change_config(folder, position_embedding_type="alibi")

    with pytest.raises(ClinlabError, match="alibi"):
        load_model(folder)


def test_a_pickle_with_more_than_tensors_is_refused_and_not_run(folder, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (folder / "model.safetensors").unlink()
    torch.save({"weight": MakesAFolder()}, folder / "pytorch_model.bin")

    with pytest.raises(ClinlabError, match="runs none"):
        load_model(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_config_cannot_choose_attention_from_the_hub(folder, key, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    change_config(folder, **{key: "someone/attention"})

    assert load_model(folder).config._attn_implementation == "sdpa"


AS_IF_ON_CUDA = """
import sys, torch
from transformers.integrations import hub_kernels
from clinlab.cli.main import main

kernelize = hub_kernels._kernels_kernelize
hub_kernels._kernels_kernelize = lambda *given, **named: kernelize(*given, **named | {"device": "cuda"})
torch.cuda.get_device_capability = lambda *_: (9, 0)
sys.exit(main(sys.argv[1:]))
"""


def test_training_as_if_on_cuda_asks_the_hub_for_nothing(tiny_bert, tmp_path):
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from threading import Thread

    asked = []

    class Hub(BaseHTTPRequestHandler):
        def parse_request(self):
            asked.append(self.raw_requestline)
            return False

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        address = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "USE_HUB_KERNELS": "YES"}
        command = [sys.executable, "-c", AS_IF_ON_CUDA, "ner", *TINY_RUN, f"backbone.name={tiny_bert}"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | address, capture_output=True, text=True)
        hub.shutdown()

    assert (done.returncode, asked) == (0, []), done.stderr


@pytest.fixture
def tagger_backbone(folder):
    tags = ["O", "B-MISC", "I-MISC", "B-PER", "I-PER"]
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder, id2label=dict(enumerate(tags)))
    with torch.no_grad():
        model.classifier.weight.copy_(torch.arange(1.0, 6)[:, None])
        model.classifier.bias.copy_(torch.arange(1.0, 6))
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        (["PER", "MISC"], [1, 4, 5, 2, 3]),
        (["Drug", "MISC", "PER"], [1, 0, 0, 2, 3, 4, 5]),
        (["Drug", "per"], [1, 0, 0, 4, 5]),
    ],
)
def test_a_backbones_own_head_is_kept_by_label_name(tagger_backbone, labels, rows):
    head = new_network(tagger_backbone, labels, TaggerSettings(), LoraSettings(), 0).classifier

    assert head.bias.tolist() == head.weight.mean(dim=1).round().tolist() == rows


def test_a_tagger_without_its_head_is_refused(clinlab, tiny_bert, tmp_path):
    clinlab("ner", *TINY_RUN, f"backbone.name={tiny_bert}", "output_dir=run")
    record = json.loads((tmp_path / "run/model/clinlab.json").read_text())
    record.pop("checksums", None)
    (tmp_path / "run/model/clinlab.json").write_text(json.dumps(record))
    change_weights(tmp_path / "run/model", lambda weights: {k: w for k, w in weights.items() if "classifier" not in k})
    (tmp_path / "note.txt").write_text("VA 6/9")

    assert "lacks its head" in clinlab("predict", "run/model", "note.txt", "--out", "out.jsonl", ok=False).stderr


@pytest.mark.parametrize(
    ("model_type", "file", "numbering"),
    [
        ("xlm-roberta", "sentencepiece.bpe.model", {}),
        (
            "deberta-v2",
            "spm.model",
            {
                "pad_id": 0,
                "bos_id": 1,
                "eos_id": 2,
                "unk_id": 3,
                "pad_piece": "[PAD]",
                "bos_piece": "[CLS]",
                "eos_piece": "[SEP]",
                "unk_piece": "[UNK]",
            },
        ),
    ],
)
def test_a_tokenizer_that_is_a_sentencepiece_model_alone_loads_and_trains(tmp_path, model_type, file, numbering):
    sentences = ["fever and cough since monday", "no chest pain", "visual acuity 6/9 in the right eye"] * 20
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences), model_writer=model, vocab_size=30, minloglevel=2, **numbering
    )
    config = transformers.AutoConfig.for_model(model_type, vocab_size=48, **SHAPE)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    (tmp_path / file).write_bytes(model.getvalue())
    notes = [clinlab.Document(str(n), "no chest pain", (clinlab.Span(3, 13, "Finding"),)) for n in range(8)]
    settings = ["rounds=1", "steps_per_round=40", "optimizer.lr=3e-3", f"backbone.name={tmp_path}"]

    pieces = load_tokenizer(tmp_path).tokenize("fever and chest pain")
    [tagged] = clinlab.Tagger(clinlab.compose_settings("ner", settings)).fit(notes).predict("no chest pain")

    assert pieces == sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(
        "fever and chest pain", str
    )
    assert tagged.spans == notes[0].spans
