"""Named entity recognition: windows, the tagger and few-shot prompting."""
