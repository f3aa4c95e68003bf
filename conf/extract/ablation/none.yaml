# @package _global_
# Nothing is switched off.
