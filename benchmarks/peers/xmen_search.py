"""xMEN's default ensemble of TF-IDF and dense search, with a mean-pooled encoder in SapBERT's place."""

import json
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from transformers import AutoConfig, BertModel
from xmen.data import from_spans
from xmen.kb import create_flat_term_dict
from xmen.linkers import EnsembleLinker, SapBERTLinker, TFIDFNGramLinker, model_wrapper, sap_bert_linker

task = json.loads(Path(sys.argv[1]).read_text())
encoder, gpu = task["encoder"], torch.cuda.is_available()
kb, sparse, dense = Path("xmen.jsonl"), Path("xmen-tfidf"), Path("xmen-dense")
kb.write_text("".join(json.dumps(concept | {"definition": None}) + "\n" for concept in task["concepts"]))


def with_mean_in_first_place(model: BertModel, **inputs: Any) -> Any:
    """xMEN reads the first token's vector, so the mean is put there."""
    output = plain_forward(model, **inputs)
    weights = inputs["attention_mask"] / inputs["attention_mask"].sum(dim=1, keepdim=True)
    output.last_hidden_state[:, 0] = torch.einsum("bt,btw->bw", weights, output.last_hidden_state)
    return output


plain_forward, BertModel.forward = BertModel.forward, with_mean_in_first_place
for module in (model_wrapper, sap_bert_linker):
    module._EMBED_DIM = AutoConfig.from_pretrained(encoder).hidden_size

started = perf_counter()
TFIDFNGramLinker.write_index(sparse, [kb])
SapBERTLinker.write_index(dense, create_flat_term_dict([kb]), encoder, cuda=gpu, subtract_mean=False)
answer: dict[str, Any] = {"index": perf_counter() - started}

linker = EnsembleLinker()
linker.add_linker("tfidf", TFIDFNGramLinker(index_base_path=sparse, k=100), k=100)
linker.add_linker("dense", SapBERTLinker(dense, model_name=encoder, k=1000, cuda=gpu), k=1000)
whole = [{"span": text, "char_start_index": 0, "char_end_index": len(text), "label": ""} for text in task["mentions"]]
queries = from_spans(entities=[[span] for span in whole], sentences=task["mentions"])

started = perf_counter()
linked = linker.predict_batch(queries, batch_size=128, top_k=64)
answer["search"] = perf_counter() - started
answer["ranked"] = [[found["db_id"] for found in mention["normalized"]] for [mention] in linked["entities"]]
Path(sys.argv[2]).write_text(json.dumps(answer))
