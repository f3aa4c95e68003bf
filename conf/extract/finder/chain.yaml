# A tagger, and then a linker for each of its spans. It needs annotated notes, and is the baseline for finder=hybrid.
kind: chain
