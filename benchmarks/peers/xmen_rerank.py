"""xMEN's cross-encoder with its default settings: one epoch on some mentions, and then scoring them."""

import json
import sys
from pathlib import Path
from time import perf_counter

import torch
from xmen.reranking import cross_encoder

task = json.loads(Path(sys.argv[1]).read_text())
examples, _ = cross_encoder.flat_ds_to_cross_enc_dataset(
    task["mentions"], range(len(task["mentions"])), 128, mask_mention=False, encode_sem_type=True, use_nil=False
)
scorer = cross_encoder.ScoredCrossEncoder(task["model"], num_labels=1, max_length=512)
scorer.tokenizer.add_special_tokens({"additional_special_tokens": ["[START]", "[END]", "[TITLE]", "[TYPE]"]})
scorer.model.resize_token_embeddings(len(scorer.tokenizer))
batches = torch.utils.data.DataLoader(cross_encoder.BatchedCrossEncoderDataset(examples), batch_size=None)

started = perf_counter()
scorer.fit_with_scores(
    batches, loss_fct=torch.nn.CrossEntropyLoss(), warmup_steps=100, use_amp=torch.cuda.is_available()
)
trained = perf_counter()
cross_encoder._cross_encoder_predict(scorer, examples, show_progress_bar=False, convert_to_numpy=True)
Path(sys.argv[2]).write_text(json.dumps({"train": trained - started, "apply": perf_counter() - trained}))
