# @package _global_
# The best that we know. It sets nothing, because it is what link.yaml and each option's file show as defaults.
