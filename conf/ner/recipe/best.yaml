# @package _global_
# The best that we know. It sets nothing, because it is what ner.yaml and each option's file show as defaults.
