# XLM-RoBERTa: 100 languages, general text.
name: FacebookAI/xlm-roberta-base
