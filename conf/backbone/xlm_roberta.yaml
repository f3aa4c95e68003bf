# 100 languages, general.
name: FacebookAI/xlm-roberta-base
