# @package _global_
# Not in recipe=best: it helps disease names, but blurs types that hinge on one word, such as the eye.
tagger:
  adversarial: 0.065
